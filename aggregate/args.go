package aggregate

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/errata-stream/errata/internal/num"
	"github.com/errata-stream/errata/internal/operand"
	"github.com/errata-stream/errata/internal/row"
)

// Kind says how a field is read. An event whose field does not fit is refused as invalid.
type Kind uint8

// The kinds of argument.
const (
	// Number is an exact decimal, from a JSON number or from a string that holds one.
	Number Kind = iota + 1
	// Text is a string, a number or a boolean, read as a key is: 1.0, 1 and "1" are all "1".
	Text
	// JSON is any value, with no spaces, its names sorted and its numbers plain.
	JSON
)

// Args is one event's arguments, numbered as in [Definition.Args]. It is valid only during the
// call that it is passed to. What its methods return is a copy, which may be kept and changed.
type Args struct {
	// Package function converts between Args and this field, which must stay the only one.
	list operand.List
}

// Len returns the number of arguments.
func (a Args) Len() int { return len(a.list.Layout.Columns) }

func (a Args) kind(i int) Kind { return Kind(a.list.Layout.Kinds[i]) }

// Text returns argument i as text. A [Number] is exact and has no exponent, so that equal
// numbers have equal texts. A [JSON] argument gives its JSON.
func (a Args) Text(i int) string {
	if a.kind(i) == Number {
		return a.list.At(i).Number.String()
	}
	return string(a.list.At(i).Text)
}

// AppendText appends what [Args.Text] returns to dst, for callers that want to avoid allocating.
func (a Args) AppendText(dst []byte, i int) []byte {
	if a.kind(i) == Number {
		return a.list.At(i).Number.Append(dst)
	}
	return append(dst, a.list.At(i).Text...)
}

// JSON returns argument i as JSON. A [Text] gives a string.
func (a Args) JSON(i int) json.RawMessage {
	if a.kind(i) == Text {
		return row.AppendText(nil, a.list.At(i).Text)
	}
	return a.AppendText(nil, i)
}

// Float64 returns the float64 nearest to argument i, which is an infinity past float64's range.
// It panics unless the argument is a [Number].
func (a Args) Float64(i int) float64 {
	number := a.number(i)
	if whole, isSmall := number.Small(); isSmall {
		return float64(whole)
	}
	var buffer [32]byte
	nearest, _ := strconv.ParseFloat(string(number.Append(buffer[:0])), 64) // The only error is that of range.
	return nearest
}

// Int64 returns argument i, and whether it is a whole number that fits. If not, it returns 0.
// It panics unless the argument is a [Number].
func (a Args) Int64(i int) (int64, bool) {
	whole, fits := a.number(i).Int64()
	if !fits {
		return 0, false
	}
	return whole, true
}

func (a Args) number(i int) num.Decimal {
	if a.kind(i) != Number {
		panic(fmt.Sprintf("argument %d is not declared as a Number", i))
	}
	return a.list.At(i).Number
}
