package debezium

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/intake/envelope"
)

// originOf returns where a change was made, from its op and its source block.
func originOf(op string, source envelope.Object) *event.Origin {
	o := &event.Origin{Op: op[0], Table: tableOf(source)}
	o.Millis, _ = strconv.ParseInt(string(source.Get("ts_ms")), 10, 64)
	if at := logPosition(source); at != nil && at.Sign() > 0 {
		o.Position = at.String()
	}
	// Each MySQL server numbers its own files, so a log is named by the server and the files' base
	// name.
	if file := source.Text("file"); file != "" {
		o.Log = string(source.Get("server_id")) + " " + file[:strings.LastIndexByte(file, '.')+1]
	}
	return o
}

// tableOf returns the name of a change's table, with its schema and database, or "".
func tableOf(source envelope.Object) string {
	name := source.Text("table")
	if name == "" {
		name = source.Text("collection") // MongoDB has collections for tables.
	}
	for _, outer := range [...]string{source.Text("schema"), source.Text("db")} {
		if name != "" && outer != "" {
			name = outer + "." + name
		}
	}
	return name
}

// logPosition returns a number that rises along a database's log, or nil if the source has no
// position. The journal stores these numbers, so the formulas must not change.
func logPosition(source envelope.Object) *big.Int {
	// PostgreSQL's position is one number.
	digits := string(source.Get("lsn"))
	base := 10
	whole := func(name string) uint64 {
		n, _ := strconv.ParseUint(string(source.Get(name)), 10, 64)
		return n
	}
	if file := source.Text("file"); file != "" && source.Get("pos") != nil {
		// MySQL and MariaDB give a numbered file, an offset in it, and a row of the event there.
		digits = fmt.Sprintf("%s%012d%09d", file[strings.LastIndexByte(file, '.')+1:], whole("pos"), whole("row"))
	} else if commit := source.Text("commit_lsn"); commit != "" {
		// SQL Server gives the positions of the commit and of the change in hex, and a serial number.
		hex := func(lsn string) string { return strings.ReplaceAll(lsn, ":", "") }
		digits = fmt.Sprintf("%s%020s%04x", hex(commit), hex(source.Text("change_lsn")), whole("event_serial_no"))
		base = 16
	}
	if len(digits) > 60 {
		return nil
	}
	at, _ := new(big.Int).SetString(digits, base)
	return at
}
