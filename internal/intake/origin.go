package intake

import (
	"bytes"
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// Origin says where in a database a change was made. It is stored beside the change's event.
type Origin struct {
	Op    byte   // as Debezium writes it: c, r, u or d
	Table string // with its database and schema, or "" if the change does not say
	// Log names the log that Position is in, where a database can have several.
	Log      string
	Position string // in decimal digits, or "" if the change has none
	Millis   int64  // when the database made the change, or 0
}

func originOf(op string, source object) *Origin {
	o := &Origin{Op: op[0], Table: tableOf(source)}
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

// AppendLine appends the origin as one line of text, whose fields are parted by tabs. The journal keeps it.
func (o *Origin) AppendLine(dst []byte) []byte {
	dst = append(dst, o.Op, '\t')
	dst = append(strconv.AppendInt(dst, o.Millis, 10), '\t')
	dst = append(append(dst, o.Position...), '\t')
	dst = append(strconv.AppendQuote(dst, o.Log), '\t')
	return append(strconv.AppendQuote(dst, o.Table), '\n')
}

// CutOrigin reads what AppendLine appended, and returns the text that follows. The origin is nil if it is malformed.
func CutOrigin(text []byte) (o *Origin, rest []byte) {
	line, rest, _ := bytes.Cut(text, []byte("\n"))
	fields := strings.Split(string(line), "\t")
	if len(fields) != 5 || len(fields[0]) != 1 {
		return nil, rest
	}
	millis, millisErr := strconv.ParseInt(fields[1], 10, 64)
	log, logErr := strconv.Unquote(fields[3])
	table, tableErr := strconv.Unquote(fields[4])
	if millisErr != nil || logErr != nil || tableErr != nil {
		return nil, rest
	}
	return &Origin{Op: fields[0][0], Table: table, Log: log, Position: fields[2], Millis: millis}, rest
}
