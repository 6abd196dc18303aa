package function

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/num"
)

// marshalNumbers writes the state of a numeric function: a count and some exact decimals, as text
// with spaces between them.
func marshalNumbers(count int64, numbers ...num.Decimal) ([]byte, error) {
	data := strconv.AppendInt(nil, count, 10)
	for _, number := range numbers {
		data = number.Append(append(data, ' '))
	}
	return data, nil
}

// unmarshalNumbers reads what marshalNumbers wrote.
func unmarshalNumbers(data []byte, count *int64, numbers ...*num.Decimal) error {
	words := strings.Split(string(data), " ")
	if len(words) != 1+len(numbers) {
		return malformedState(data)
	}
	var err error
	*count, err = strconv.ParseInt(words[0], 10, 64)
	if err != nil || *count < 0 {
		return malformedState(data)
	}
	for i, number := range numbers {
		*number, err = num.ParsePlain(words[1+i])
		if err != nil {
			return malformedState(data)
		}
	}
	return nil
}

func malformedState(data []byte) error {
	return fmt.Errorf("%s is not a marshaled state of this aggregate", fault.Quote(data))
}
