package event

import (
	"bytes"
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

// appendLine appends the origin as one line of text, whose fields are parted by tabs. The journal keeps it.
func (o *Origin) appendLine(dst []byte) []byte {
	dst = append(dst, o.Op, '\t')
	dst = append(strconv.AppendInt(dst, o.Millis, 10), '\t')
	dst = append(append(dst, o.Position...), '\t')
	dst = append(strconv.AppendQuote(dst, o.Log), '\t')
	return append(strconv.AppendQuote(dst, o.Table), '\n')
}

// cutOrigin reads what appendLine appended, and returns the text that follows. The origin is nil if it is malformed.
func cutOrigin(text []byte) (o *Origin, rest []byte) {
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
