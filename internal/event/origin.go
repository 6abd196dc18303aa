package event

import (
	"bytes"
	"strconv"
	"strings"
)

// Origin says where in a database a change was made. It is stored beside the change's event.
type Origin struct {
	// Op is the operation as Debezium writes it: c, r, u or d.
	Op byte
	// Table includes the database and the schema. It is "" if the change does not name one.
	Table string
	// Log names the log that Position is in, where a database can have several.
	Log string
	// Position is the change's position in the log, in decimal digits, or "" if it has none.
	Position string
	// Millis is when the database made the change, in Unix milliseconds, or 0 if that is unknown.
	Millis int64
}

// appendLine appends the origin as one line of text, with tabs between its fields. The journal
// stores this line.
func (o *Origin) appendLine(dst []byte) []byte {
	dst = append(dst, o.Op, '\t')
	dst = strconv.AppendInt(dst, o.Millis, 10)
	dst = append(dst, '\t')
	dst = append(dst, o.Position...)
	dst = append(dst, '\t')
	dst = strconv.AppendQuote(dst, o.Log)
	dst = append(dst, '\t')
	dst = strconv.AppendQuote(dst, o.Table)
	return append(dst, '\n')
}

// cutOrigin reads what appendLine wrote, and returns the text that follows. The origin is nil if it
// is malformed.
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
