package event

import (
	"errors"
	"regexp"
	"strings"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/num"
	"github.com/errata-stream/errata/internal/row"
)

// memberReader encodes what the engine keeps of an event, an item or a join's pair: its key and its operands.
type memberReader struct {
	*inputSchema
	fields *fieldReader
	// at is the time of the current event or pair.
	at instant.Reading
	// capture is that of the current event, or nil.
	capture *capture
	// scratch collects the key and the operands, and payload collects one operand.
	scratch, payload []byte
	// conditionResults has the current event's result for each of inputSchema.conditions.
	conditionResults []conditionResult
}

// conditionResult remembers what a column's where gave for the current event.
type conditionResult uint8

const (
	notEvaluated conditionResult = iota
	satisfied
	notSatisfied
)

func newMemberReader(fields *fieldReader) *memberReader {
	return &memberReader{inputSchema: fields.inputSchema, fields: fields, conditionResults: make([]conditionResult, len(fields.conditions))}
}

// appendKey appends the current event's encoded key to r.scratch.
func (r *memberReader) appendKey() *fault.Error {
	size := 0
	for i := range r.key {
		f := &r.key[i]
		part := r.fields.plainText(f)
		if part == nil {
			var err error
			part, err = KeyText(r.fields.valueOf(f))
			if err != nil {
				return invalidValue(f.name, r.fields.valueOf(f), err)
			}
		}
		size += len(part)
		if size > MaxKeyBytes {
			return fault.InField(fault.InvalidEvent, f.name, "makes the key longer than the limit of %d bytes", MaxKeyBytes)
		}
		r.scratch = row.AppendPart(r.scratch, part)
	}
	if r.byKey != nil {
		return r.byKey.CheckCalendar(r.byKey.CalendarOf(row.Key(r.scratch)))
	}
	return nil
}

// appendOperands appends the current event's operand for each column to r.scratch.
func (r *memberReader) appendOperands() *fault.Error {
	if len(r.conditionResults) > 0 {
		clear(r.conditionResults)
	}
	for i := range r.columns {
		if r.appendShortNumber(i) {
			continue
		}
		r.payload = r.payload[:0]
		applies, err := r.applies(&r.operands[i])
		if err == nil && applies {
			err = r.readOperand(r.columns[i].Kind, &r.operands[i].field)
		}
		if err != nil {
			return err
		}
		r.scratch = appendOperand(r.scratch, r.payload)
		if len(r.scratch) > maxOperandBytes {
			return errOperandsTooLarge()
		}
	}
	return nil
}

// appendShortNumber is a shortcut for the most usual operand, a whole number of a column that has no where.
// It reports whether the column at an index has such an operand, and so whether it has appended that.
func (r *memberReader) appendShortNumber(column int) bool {
	o := &r.operands[column]
	if o.where >= 0 || o.field.directSlot == 0 || r.columns[column].Kind != Number {
		return false
	}
	n, isShort := num.ParseDigits(r.fields.found[o.field.directSlot-1])
	if !isShort {
		return false
	}
	lengthAt := len(r.scratch)
	r.scratch = num.Int(n).Pack(append(r.scratch, 0))
	r.scratch[lengthAt] = byte(len(r.scratch) - lengthAt - 1)
	return true
}

// applies reports whether the current event satisfies a column's where. Each distinct where is
// evaluated at most once for an event.
func (r *memberReader) applies(o *operand) (bool, *fault.Error) {
	if o.where < 0 {
		return true, nil
	}
	if r.conditionResults[o.where] == notEvaluated {
		ok, err := r.fields.satisfies(&r.conditions[o.where])
		r.conditionResults[o.where] = notSatisfied
		if err != nil {
			return false, err
		}
		if ok {
			r.conditionResults[o.where] = satisfied
		}
	}
	return r.conditionResults[o.where] == satisfied, nil
}

// readOperand appends the current event's value for a column to r.payload. It appends nothing if
// the operand is absent.
func (r *memberReader) readOperand(kind Kind, f *field) *fault.Error {
	value := r.fields.valueOf(f)
	var err error
	switch {
	case kind == Whole:
		r.payload = r.fields.appendWhole(r.payload)
	case kind == Presence && (f.name == "" || !isBlank(value)):
		r.payload = append(r.payload, 1)
	case kind == Revision:
		var failure *fault.Error
		r.payload, failure = r.appendRank(r.payload, value, true)
		return failure
	case kind == Time:
		r.payload = millisecondsOf(r.at).Pack(r.payload)
	case isAbsent(value) || isBlank(value) && kind != Argument:
	case kind == Number:
		var d num.Decimal
		d, err = num.Parse(literal(value))
		r.payload = d.Pack(r.payload)
	case kind == Ordinal:
		var d num.Decimal
		d, err = r.readOrdinal(literal(value))
		r.payload = d.Pack(r.payload)
	case kind == Text:
		var text []byte
		text, err = KeyText(value)
		r.payload = append(r.payload, text...)
	default:
		r.payload = appendNormal(r.payload, value)
	}
	if err != nil {
		return invalidValue(f.name, value, err)
	}
	return nil
}

// readOrdinal reads a number, or a time as its milliseconds. Digits that match the input's time format are a time.
func (r *memberReader) readOrdinal(text []byte) (num.Decimal, error) {
	if d, err := num.Parse(text); !errors.Is(err, num.ErrSyntax) && !r.times.Layout.Matches(text) {
		return d, err
	}
	t, err := r.times.Read(text)
	if err != nil {
		return num.Decimal{}, errors.New("is not a number or a time, by which events could be ordered")
	}
	return millisecondsOf(t), nil
}

// logPlace returns the place of the current line, or the zero Place if it is not a captured change.
func (r *memberReader) logPlace() Place {
	if r.capture == nil {
		return Place{}
	}
	o := r.capture.Origin
	ofLog := r.revision.name == "_position" || strings.HasPrefix(r.revision.name, "_source.")
	return Place{Op: o.Op, Log: o.Log, Position: o.Position, Millis: o.Millis, InColumn: !ofLog}
}

// appendRank appends the rank of the current line, given the value of its revision field. It
// appends nothing if the line has neither a revision nor a place.
func (r *memberReader) appendRank(dst, value []byte, isPut bool) ([]byte, *fault.Error) {
	if r.revision.name == "" {
		return dst, nil
	}
	place := r.logPlace()
	var buffer [32]byte
	revision := buffer[:0]
	switch {
	case !isBlank(value):
		d, err := r.readRevision(value)
		if err != nil {
			return dst, invalidValue(r.revision.name, value, err)
		}
		revision = d.Pack(revision)
	case isPut && !place.BesideLog():
		return dst, fault.InField(fault.InvalidEvent, r.revision.name, "is missing or empty, and the event's revision is read from it")
	case !isPut && place.Position == "" && place.Millis == 0:
		return dst, nil
	}
	dst = appendOperand(dst, revision)
	if place.Op != 0 {
		dst = place.pack(dst)
	}
	return dst, nil
}

// subMillisecond matches the decimals of a time's seconds after the third.
var subMillisecond = regexp.MustCompile(`:\d\d\.\d{3}(\d{1,30})`)

// readRevision reads a number, or a time with all its decimals: two changes to a
// table's row can be microseconds apart.
func (r *memberReader) readRevision(value []byte) (num.Decimal, error) {
	text := literal(value)
	d, err := num.Parse(text)
	if !errors.Is(err, num.ErrSyntax) {
		return d, err
	}
	t, err := r.times.Parse(text)
	if err != nil {
		return d, errors.New("is not a number or a time, as a revision must be")
	}
	d = num.Int(t)
	if digits := subMillisecond.FindSubmatch(text); digits != nil {
		finer, _ := num.Parse(append([]byte("0."), digits[1]...))
		d = d.Add(finer)
	}
	// Parsing the sum's text gives the representation that equal values share.
	return num.Parse(d.Append(nil))
}

func millisecondsOf(t instant.Reading) num.Decimal {
	const nanoDigits = 6
	if t.Nanos == 0 {
		return num.Int(t.Time)
	}
	return num.Int(t.Time).Add(num.Int(int64(t.Nanos)).Shift(-nanoDigits))
}
