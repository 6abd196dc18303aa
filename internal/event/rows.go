package event

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strconv"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// rowFields matches the fields that a row's values give way to.
var rowFields = regexp.MustCompile(`^(_id|_op|start|end|count|key\.\d+)$`)

// ReadChanges reads another job's changes as this input's lines.
func (r *InputReader) ReadChanges(changes []row.Change) []Line {
	var lines []Line
	var text []byte
	read := func(c *row.Change) Line {
		text = appendRowEvent(text[:0], c)
		return r.reread(AsSent, int32(len(lines)+1), r.keep(text))
	}
	for i := range changes {
		c := &changes[i]
		if c.Before.Count == c.After.Count && string(c.Before.Values) == string(c.After.Values) {
			continue // only its phase moved
		}
		l := read(c)
		if l.Op == Invalid && c.Before.Phase != row.Absent { // what the row held before must not stay
			lines = append(lines, read(&row.Change{Identity: c.Identity}))
			l.Number++
		}
		lines = append(lines, l)
	}
	return lines
}

// RetractFirst returns what ReadChanges returned, with a retraction before each of some
// lines, whose indexes rise.
func (r *Reader) RetractFirst(lines []Line, indexes []int) []Line {
	all := make([]Line, 0, len(lines)+len(indexes))
	for i, l := range lines {
		if len(indexes) > 0 && indexes[0] == i {
			l.Number = int32(len(all) + 1)
			all, indexes = append(all, r.RetractionOf(&l)), indexes[1:]
		}
		l.Number = int32(len(all) + 1)
		all = append(all, l)
	}
	return all
}

func appendRowEvent(dst []byte, c *row.Change) []byte {
	dst = row.AppendText(append(dst, `{"`+spec.RowID+`":`...), rowID(c.Identity))
	if c.After.Phase == row.Absent {
		return append(dst, `,"_op":"retract"}`...)
	}
	for i, part := range c.Key.Parts() {
		dst = row.AppendText(append(strconv.AppendInt(append(dst, `,"key.`...), int64(i), 10), `":`...), part)
	}
	dst = instant.AppendJSON(append(instant.AppendJSON(append(dst, `,"start":`...), c.Start), `,"end":`...), c.End)
	dst = strconv.AppendInt(append(dst, `,"count":`...), c.After.Count, 10)
	for name, value := range members(c.After.Values) {
		if rowFields.Match(name) {
			name = append([]byte("values."), name...)
		}
		dst = append(append(row.AppendText(append(dst, ','), name), ':'), value...)
	}
	return append(dst, '}')
}

// rowID returns the JSON array of a row's key, start, end and IDs, or its hash if that
// is too long for an ID.
func rowID(id row.Identity) []byte {
	key, ids := id.Key.Split()
	text := (key + row.KeyOf(instant.Format(id.Start), instant.Format(id.End)) + ids).AppendJSON(nil)
	if len(text) > MaxIDBytes {
		sum := sha256.Sum256(text)
		return hex.AppendEncode(nil, sum[:])
	}
	return text
}
