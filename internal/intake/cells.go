package intake

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
)

// readTable reads the text twice: first to see which decimal mark its numbers have.
func (b *Body) readTable(text []byte, encoding charset.Encoding, fields Fields) error {
	first, err := OpenTable(bytes.NewReader(text), encoding, fields)
	if err != nil {
		return err
	}
	if !bytes.ContainsAny(text, "\r\n") {
		return fault.New(fault.InvalidRequest, "the table is a single line: if curl sent it, use --data-binary, since -d drops a file's line ends")
	}
	for fields.Decimal == "" && (first.influx || first.heading.hasNumbers()) {
		r, err := first.next()
		if err != nil {
			break // it comes again below
		}
		first.survey(&r)
	}
	t, err := OpenTable(bytes.NewReader(text), encoding, fields)
	if err != nil {
		return err
	}
	t.marks = first.marks
	w := newEventWriter(t)
	b.Records = func(yield func(Record, error) bool) {
		for {
			r, err := t.next()
			if errors.Is(err, io.EOF) {
				w.warn(b)
				return
			}
			if err != nil {
				yield(Record{}, err)
				return
			}
			if !yield(w.record(&r), nil) {
				return
			}
		}
	}
	return nil
}

// eventWriter makes events of a table's rows.
type eventWriter struct {
	*Table
	spelling spellChecker
	scratch  []byte
	rows     int
	windows  string // the first cell that was read as Windows-1252
	doubtful string // the first column that keeps numbers as text which a decimal mark would change
}

func newEventWriter(t *Table) *eventWriter {
	return &eventWriter{Table: t, spelling: spellChecker{fields: t.fields, said: map[finding]bool{}}}
}

func (w *eventWriter) record(r *tableRow) Record {
	w.rows++
	if r.err == nil {
		r.err = w.writeEvent(r.cells)
	}
	if r.err != nil {
		return Record{Line: int32(r.line), Text: bytes.Clone(r.text), Err: r.err}
	}
	return Record{Line: int32(r.line), Text: bytes.Clone(w.scratch)}
}

// writeEvent leaves a row's event in w.scratch.
func (w *eventWriter) writeEvent(cells []string) *fault.Error {
	retracts := w.heading.op >= 0 && cells[w.heading.op] == "retract"
	event := w.scratch[:0]
	event = append(event, '{')
	for i, cell := range cells {
		c := &w.heading.columns[i]
		value, err := w.value(c, cmp.Or(cell, c.fallback), retracts)
		if err != nil {
			return err
		}
		if value == "" && c.unnamed {
			continue
		}
		if len(event) > 1 {
			event = append(event, ',')
		}
		event = append(event, c.member...)
		if value == "" {
			event = append(event, "null"...)
		} else {
			event = row.AppendText(event, value)
		}
	}
	event = append(event, '}')
	w.scratch = event
	return nil
}

var errEncoding = errors.New("is not valid UTF-8: save the file as that, or name its charset in Content-Type, as in text/csv; charset=windows-1250")

// value returns the text of a cell's field, or "" for null.
func (w *eventWriter) value(c *column, cell string, retracts bool) (string, *fault.Error) {
	text, ok := w.encoding.Cell(cell)
	if !ok {
		return "", invalid(c.field, "%s %v", fault.Quote(cell), errEncoding)
	}
	if text != cell && w.windows == "" {
		w.windows = text
	}
	if text == "" || w.fields.meansNull(text) {
		return "", nil
	}
	if err := w.spelling.check(c, text, retracts); err != nil {
		return "", err
	}
	if c.field == w.fields.input.Time && c.use != asText {
		return w.time(c.field, text)
	}
	switch c.use {
	case asValue, asNumber:
		return w.number(c.field, text)
	case unused:
		text, doubtful := w.spare(text)
		if doubtful && w.doubtful == "" {
			w.doubtful = c.field
		}
		return text, nil
	}
	return text, nil
}

// The days from 1970 to 2100, as spreadsheets number them.
const firstSerial, lastSerial = 25569, 73050

// rounded is how a spreadsheet saves a long number that it shows in short.
var rounded = regexp.MustCompile(`^\d\.\d{1,5}E\+\d\d$`)

// time refuses the numbers that a spreadsheet leaves in place of a time.
func (t *Table) time(name, cell string) (string, *fault.Error) {
	if len(cell) > 4 && cell[4] == '-' || t.fields.input.TimeFormat != nil {
		return cell, nil
	}
	text := cell
	if r := readingsOf(cell); r.point == "" && r.comma != "" && !strings.Contains(cell, ".") {
		text = r.comma
	}
	whole, rest := cutDigits(text)
	if day, _ := strconv.Atoi(whole); day >= firstSerial && day <= lastSerial && (rest == "" || rest[0] == '.') && t.fields.guessesUnit(name) {
		return "", invalid(name, `%s could be a spreadsheet's serial date or seconds since 1970: set %s to "spreadsheet" or "s"`,
			fault.Quote(cell), t.fields.input.Path("time_unit"))
	}
	if len(whole) == 1 && rounded.MatchString(text) {
		return "", invalid(name, "%s has lost its last digits to a spreadsheet: format the column as a number, and save it again", fault.Quote(cell))
	}
	return text, nil
}

func (w *eventWriter) warn(b *Body) {
	if w.rows == 0 {
		b.warn("the table has a header, on line %d, and no rows", w.HeaderLine)
	}
	if w.Skipped > 0 {
		b.warn("the header is on line %d, and the rows above it were skipped", w.HeaderLine)
	}
	if w.windows != "" {
		b.warn("text that is not UTF-8 was read as Windows-1252, such as %s: if that is wrong, name the charset in Content-Type", fault.Quote(w.windows))
	}
	if w.doubtful != "" {
		b.warn("columns that the job does not compute with, such as %s, were kept as written: for queries to read their numbers "+
			`with a decimal comma, set %s or ?decimal= to ","`, fault.Quote(w.doubtful), w.fields.input.Path("decimal"))
	}
	b.Warnings = append(b.Warnings, w.spelling.warnings...)
}
