package table

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/intake/usage"
	"github.com/errata-stream/errata/internal/row"
)

// Records returns the rows of a whole table as events. Once the last has been read, it calls warn
// for each thing that the sender should know.
//
// It reads the text twice, because any row may show which decimal mark the others have.
func Records(text []byte, encoding charset.Encoding, fields usage.Fields, warn func(format string, args ...any)) (iter.Seq2[event.Record, error], error) {
	first, err := Open(bytes.NewReader(text), encoding, fields)
	if err != nil {
		return nil, err
	}
	if !bytes.ContainsAny(text, "\r\n") {
		return nil, fault.New(fault.InvalidRequest, "the table is a single line: if curl sent it, use --data-binary, since -d drops a file's line ends")
	}
	for fields.Decimal == "" && (first.influx || first.heading.hasNumbers()) {
		r, err := first.next()
		if err != nil {
			break // The second reading meets the same error, and reports it.
		}
		first.noteMarks(&r)
	}
	t, err := Open(bytes.NewReader(text), encoding, fields)
	if err != nil {
		return nil, err
	}
	t.marks = first.marks
	w := newEventWriter(t)
	return func(yield func(event.Record, error) bool) {
		for {
			r, err := t.next()
			if errors.Is(err, io.EOF) {
				w.reportWarnings(warn)
				return
			}
			if err != nil {
				yield(event.Record{}, err)
				return
			}
			if !yield(w.record(&r), nil) {
				return
			}
		}
	}, nil
}

// eventWriter makes events of a table's rows.
type eventWriter struct {
	*Reader
	spelling spellChecker
	scratch  []byte
	// rows counts the rows that have been read.
	rows int
	// windows1252Example is the first cell that was read as Windows-1252, or "".
	windows1252Example string
	// commaColumn is the first unused column whose text a decimal comma would have changed, or "".
	commaColumn string
}

func newEventWriter(t *Reader) *eventWriter {
	return &eventWriter{Reader: t, spelling: spellChecker{fields: t.fields, reported: map[finding]bool{}}}
}

// record returns the event of a row, or the row's text with the reason why it is invalid.
func (w *eventWriter) record(r *tableRow) event.Record {
	w.rows++
	if r.err == nil {
		r.err = w.writeEvent(r.cells)
	}
	if r.err != nil {
		return event.Record{Line: int32(r.line), Text: bytes.Clone(r.text), Err: r.err}
	}
	return event.Record{Line: int32(r.line), Text: bytes.Clone(w.scratch)}
}

// writeEvent writes the JSON of a row's event to w.scratch.
func (w *eventWriter) writeEvent(cells []string) *fault.Error {
	retracts := w.heading.op >= 0 && cells[w.heading.op] == "retract"
	event := w.scratch[:0]
	event = append(event, '{')
	for i, cell := range cells {
		c := &w.heading.columns[i]
		value, err := w.value(c, cmp.Or(cell, c.defaultValue), retracts)
		if err != nil {
			return err
		}
		if value == "" && c.unnamed {
			continue
		}
		if len(event) > 1 {
			event = append(event, ',')
		}
		event = append(event, c.jsonName...)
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
		return "", fault.BadEvent(c.field, "%s %v", fault.Quote(cell), errEncoding)
	}
	if text != cell && w.windows1252Example == "" {
		w.windows1252Example = text
	}
	if text == "" || w.fields.MeansNull(text) {
		return "", nil
	}
	if err := w.spelling.check(c, text, retracts); err != nil {
		return "", err
	}
	if c.field == w.fields.Input.Time && c.use != usage.AsText {
		return w.time(c.field, text)
	}
	switch c.use {
	case usage.AsValue, usage.AsNumber:
		return w.number(c.field, text)
	case usage.Unused:
		text, doubtful := w.unusedCell(text)
		if doubtful && w.commaColumn == "" {
			w.commaColumn = c.field
		}
		return text, nil
	}
	return text, nil
}

// Spreadsheets give the days from 1970 to 2100 these serial numbers.
const firstSerial, lastSerial = 25569, 73050

// rounded matches how a spreadsheet saves a long number that it displays in short.
var rounded = regexp.MustCompile(`^\d\.\d{1,5}E\+\d\d$`)

// time reads a cell of the time column. It refuses the numbers that a spreadsheet leaves in place
// of a time.
func (t *Reader) time(name, cell string) (string, *fault.Error) {
	if len(cell) > 4 && cell[4] == '-' || t.fields.Input.TimeFormat != nil {
		return cell, nil
	}
	text := cell
	if r := readingsOf(cell); r.point == "" && r.comma != "" && !strings.Contains(cell, ".") {
		text = r.comma
	}
	whole, rest := cutDigits(text)
	if day, _ := strconv.Atoi(whole); day >= firstSerial && day <= lastSerial && (rest == "" || rest[0] == '.') && t.fields.GuessesUnit(name) {
		return "", fault.BadEvent(name, `%s could be a spreadsheet's serial date or seconds since 1970: set %s to "spreadsheet" or "s"`,
			fault.Quote(cell), t.fields.Input.Path("time_unit"))
	}
	if len(whole) == 1 && rounded.MatchString(text) {
		return "", fault.BadEvent(name, "%s has lost its last digits to a spreadsheet: format the column as a number, and save it again", fault.Quote(cell))
	}
	return text, nil
}

// reportWarnings calls warn for each thing that the sender should know of the whole table.
func (w *eventWriter) reportWarnings(warn func(format string, args ...any)) {
	if w.rows == 0 {
		warn("the table has a header, on line %d, and no rows", w.HeaderLine)
	}
	if w.Skipped > 0 {
		warn("the header is on line %d, and the rows above it were skipped", w.HeaderLine)
	}
	if w.windows1252Example != "" {
		warn("text that is not UTF-8 was read as Windows-1252, such as %s: if that is wrong, name the charset in Content-Type", fault.Quote(w.windows1252Example))
	}
	if w.commaColumn != "" {
		warn("columns that the job does not compute with, such as %s, were kept as written: for queries to read their numbers "+
			`with a decimal comma, set %s or ?decimal= to ","`, fault.Quote(w.commaColumn), w.fields.Input.Path("decimal"))
	}
	for _, warning := range w.spelling.warnings {
		warn("%s", warning)
	}
}
