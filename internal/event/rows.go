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

// reservedRowFields matches the names that the event of a row uses for itself. An aggregate with
// such a name appears under "values." instead.
var reservedRowFields = regexp.MustCompile(`^(_id|_op|start|end|count|key\.\d+)$`)

// ReadChanges reads the changes to another job's rows as the lines of this chained input.
func (r *InputReader) ReadChanges(changes []row.Change) []Line {
	var lines []Line
	var text []byte
	read := func(c *row.Change) Line {
		text = appendRowEvent(text[:0], c)
		return r.line.reread(AsSent, int32(len(lines)+1), r.line.copyToArena(text))
	}
	for i := range changes {
		c := &changes[i]
		if c.Before.Count == c.After.Count && string(c.Before.Values) == string(c.After.Values) {
			continue // Only the row's phase changed.
		}
		l := read(c)
		if l.Op == Invalid && c.Before.Phase != row.Absent {
			// The event of the row's previous value must not stay, so it is retracted first.
			lines = append(lines, read(&row.Change{Identity: c.Identity}))
			l.Number++
		}
		lines = append(lines, l)
	}
	return lines
}

// RetractFirst returns the lines of ReadChanges with a retraction inserted before each line whose
// index is given. The indexes must rise. The lines are numbered again.
func (r *Reader) RetractFirst(lines []Line, indexes []int) []Line {
	all := make([]Line, 0, len(lines)+len(indexes))
	for i, l := range lines {
		if len(indexes) > 0 && indexes[0] == i {
			l.Number = int32(len(all) + 1)
			all = append(all, r.RetractionOf(&l))
			indexes = indexes[1:]
		}
		l.Number = int32(len(all) + 1)
		all = append(all, l)
	}
	return all
}

// appendRowEvent appends the event that stands for a row after a change, or a retraction if the row
// is gone.
func appendRowEvent(dst []byte, c *row.Change) []byte {
	dst = append(dst, `{"`+spec.RowID+`":`...)
	dst = row.AppendText(dst, rowID(c.Identity))
	if c.After.Phase == row.Absent {
		return append(dst, `,"_op":"retract"}`...)
	}
	for i, part := range c.Key.Parts() {
		dst = append(dst, `,"key.`...)
		dst = strconv.AppendInt(dst, int64(i), 10)
		dst = append(dst, `":`...)
		dst = row.AppendText(dst, part)
	}
	dst = append(dst, `,"start":`...)
	dst = instant.AppendJSON(dst, c.Start)
	dst = append(dst, `,"end":`...)
	dst = instant.AppendJSON(dst, c.End)
	dst = append(dst, `,"count":`...)
	dst = strconv.AppendInt(dst, c.After.Count, 10)
	for name, value := range entries(c.After.Values) {
		dst = append(dst, ',')
		dst = row.AppendText(dst, valueField(name))
		dst = append(dst, ':')
		dst = append(dst, value...)
	}
	return append(dst, '}')
}

// valueField returns the field of a row's event that has one of the row's values.
func valueField(name []byte) []byte {
	if reservedRowFields.Match(name) {
		return append([]byte("values."), name...)
	}
	return name
}

// RowFields returns the fields that a job's keys and aggregates give the events of its rows.
func RowFields(job *spec.Spec) (fields []string) {
	for i := range job.KeyFields() {
		fields = append(fields, "key."+strconv.Itoa(i))
	}
	for _, a := range job.Aggregates {
		fields = append(fields, string(valueField([]byte(a.Name))))
	}
	return fields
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
