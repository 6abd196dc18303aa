package function

import (
	"errors"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/num"
)

// Marshaled states are stored with a job's cold state. Raise spill.layout if one of their forms changes.

var errMalformedState = errors.New("this is not a marshaled state of the aggregate")

// marshalNumbers writes the state of a numeric function: a count and some exact decimals.
func marshalNumbers(count int64, numbers ...num.Decimal) ([]byte, error) {
	data := codec.AppendInt(make([]byte, 0, 24), count)
	for _, number := range numbers {
		data = appendNumber(data, number)
	}
	return data, nil
}

// unmarshalNumbers reads what marshalNumbers wrote.
func unmarshalNumbers(data []byte, count *int64, numbers ...*num.Decimal) error {
	in := codec.NewDecoder(data)
	*count = in.Int()
	for _, number := range numbers {
		*number = readNumber(in)
	}
	return checkEnd(in)
}

func appendNumber(dst []byte, number num.Decimal) []byte {
	var room [24]byte
	return codec.AppendBytes(dst, number.Pack(room[:0]))
}

func readNumber(in *codec.Decoder) num.Decimal {
	packed := in.Bytes()
	if !num.IsPacked(packed) {
		in.Fail()
		return num.Decimal{}
	}
	return num.Unpack(packed)
}

// checkEnd follows the reading of a whole state.
func checkEnd(in *codec.Decoder) error {
	if in.Failed() || in.More() {
		return errMalformedState
	}
	return nil
}
