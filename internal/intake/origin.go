package intake

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/errata-stream/errata/internal/event"
)

func originOf(op string, source object) *event.Origin {
	o := &event.Origin{Op: op[0], Table: tableOf(source)}
	o.Millis, _ = strconv.ParseInt(string(source.get("ts_ms")), 10, 64)
	if at := position(source); at != nil && at.Sign() > 0 {
		o.Position = at.String()
	}
	if file := source.text("file"); file != "" { // each MySQL server counts its own files
		o.Log = string(source.get("server_id")) + " " + file[:strings.LastIndexByte(file, '.')+1]
	}
	return o
}

func tableOf(source object) string {
	name := source.text("table")
	if name == "" {
		name = source.text("collection") // MongoDB
	}
	for _, outer := range [...]string{source.text("schema"), source.text("db")} {
		if name != "" && outer != "" {
			name = outer + "." + name
		}
	}
	return name
}

// position returns a number that rises along a database's log, or nil. The journal
// keeps these, so the sums must not change.
func position(source object) *big.Int {
	digits, base := string(source.get("lsn")), 10 // PostgreSQL
	whole := func(name string) uint64 {
		n, _ := strconv.ParseUint(string(source.get(name)), 10, 64)
		return n
	}
	if file := source.text("file"); file != "" && source.get("pos") != nil { // MySQL and MariaDB
		digits = fmt.Sprintf("%s%012d%09d", file[strings.LastIndexByte(file, '.')+1:], whole("pos"), whole("row"))
	} else if commit := source.text("commit_lsn"); commit != "" { // SQL Server
		hex := func(lsn string) string { return strings.ReplaceAll(lsn, ":", "") }
		digits, base = fmt.Sprintf("%s%020s%04x", hex(commit), hex(source.text("change_lsn")), whole("event_serial_no")), 16
	}
	if len(digits) > 60 {
		return nil
	}
	at, _ := new(big.Int).SetString(digits, base)
	return at
}
