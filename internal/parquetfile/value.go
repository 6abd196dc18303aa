package parquetfile

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/errata-stream/errata/internal/row"
)

const (
	localLayout = "2006-01-02T15:04:05.999999999"
	clockLayout = "15:04:05.999999999"
)

// logicalTypeOf returns nil for a type that has none.
func logicalTypeOf(t parquet.Type) format.LogicalTypeValue {
	if logical := t.LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

// appendValue appends the value of a leaf as JSON. A timestamp that is not in UTC is written without a zone, so
// that a job reads it in its own.
func appendValue(dst []byte, t parquet.Type, v parquet.Value) []byte {
	switch logical := logicalTypeOf(t).(type) {
	case *format.DecimalType:
		return appendDecimal(dst, v, logical.Scale)
	case *format.TimestampType:
		if logical.IsAdjustedToUTC {
			return appendTime(dst, timeAt(integerOf(v), logical.Unit), time.RFC3339Nano)
		}
		return appendTime(dst, timeAt(integerOf(v), logical.Unit), localLayout)
	case *format.TimeType:
		return appendTime(dst, timeAt(integerOf(v), logical.Unit), clockLayout)
	case *format.DateType:
		return appendTime(dst, time.Unix(0, 0).UTC().AddDate(0, 0, int(v.Int32())), time.DateOnly)
	case *format.UUIDType:
		return row.AppendText(dst, uuid.UUID(v.ByteArray()).String())
	case *format.IntType:
		if !logical.IsSigned && v.Kind() == parquet.Int32 {
			return strconv.AppendUint(dst, uint64(v.Uint32()), 10)
		}
		if !logical.IsSigned {
			return strconv.AppendUint(dst, v.Uint64(), 10)
		}
	case *format.JsonType:
		if compact := bytes.NewBuffer(dst); json.Compact(compact, v.ByteArray()) == nil {
			return compact.Bytes()
		}
	}
	return appendPhysical(dst, v)
}

func appendPhysical(dst []byte, v parquet.Value) []byte {
	switch v.Kind() {
	case parquet.Boolean:
		return strconv.AppendBool(dst, v.Boolean())
	case parquet.Int32, parquet.Int64:
		return strconv.AppendInt(dst, integerOf(v), 10)
	case parquet.Float:
		return appendFloat(dst, float64(v.Float()), 32)
	case parquet.Double:
		return appendFloat(dst, v.Double(), 64)
	case parquet.Int96: // This is Spark's timestamp: nanoseconds, and a Julian day.
		const julianDayOf1970 = 2_440_588
		words := v.Int96()
		at := time.Unix(0, int64(words[1])<<32|int64(words[0])).UTC()
		return appendTime(dst, at.AddDate(0, 0, int(words[2])-julianDayOf1970), time.RFC3339Nano)
	}
	if utf8.Valid(v.ByteArray()) {
		return row.AppendText(dst, v.ByteArray())
	}
	return row.AppendText(dst, base64.StdEncoding.EncodeToString(v.ByteArray()))
}

func integerOf(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

// appendFloat appends the shortest decimal that reads as the float. NaN is a missing value, and an infinity is
// a text, which no aggregate takes for a number.
func appendFloat(dst []byte, f float64, bits int) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "null"...)
	case math.IsInf(f, 0):
		return row.AppendText(dst, strconv.FormatFloat(f, 'f', -1, bits))
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

func appendDecimal(dst []byte, v parquet.Value, scale int32) []byte {
	digits := new(big.Int)
	if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
		digits.SetInt64(integerOf(v))
	} else {
		twosComplement := v.ByteArray()
		digits.SetBytes(twosComplement)
		if bits := 8 * len(twosComplement); digits.BitLen() == bits && bits > 0 {
			digits.Sub(digits, powerOf(2, bits))
		}
	}
	return append(dst, new(big.Rat).SetFrac(digits, powerOf(10, int(scale))).FloatString(int(scale))...)
}

func powerOf(base, exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(int64(base)), big.NewInt(int64(exponent)), nil)
}

func timeAt(count int64, unit format.TimeUnit) time.Time {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return time.UnixMilli(count).UTC()
	case *format.MicroSeconds:
		return time.UnixMicro(count).UTC()
	}
	return time.Unix(0, count).UTC()
}

func appendTime(dst []byte, t time.Time, layout string) []byte {
	return append(t.AppendFormat(append(dst, '"'), layout), '"')
}
