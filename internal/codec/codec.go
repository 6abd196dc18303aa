// Package codec has the encodings of numbers and byte strings that all stored data is made of.
package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrDamaged marks stored data that fails its checks.
var ErrDamaged = errors.New("stored data is damaged")

var errMalformed = fmt.Errorf("%w: a record is malformed", ErrDamaged)

// AppendUint appends a varint.
func AppendUint(dst []byte, n uint64) []byte { return binary.AppendUvarint(dst, n) }

// AppendInt appends a zigzag varint.
func AppendInt(dst []byte, n int64) []byte { return binary.AppendVarint(dst, n) }

// AppendLen is AppendUint for a length or a count.
func AppendLen(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// AppendBool appends 1 or 0.
func AppendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// AppendBytes appends a length and then that many bytes.
func AppendBytes[T ~string | ~[]byte](dst []byte, b T) []byte {
	return append(AppendLen(dst, len(b)), b...)
}

// AppendStrings appends a count and then each string as AppendBytes does.
func AppendStrings(dst []byte, list []string) []byte {
	dst = AppendLen(dst, len(list))
	for _, s := range list {
		dst = AppendBytes(dst, s)
	}
	return dst
}

// Decoder reads what the Append functions wrote. Once it has met malformed input it returns only
// zeros, so a caller reads all its fields and then checks Err once.
type Decoder struct {
	rest   []byte
	failed bool
}

// NewDecoder returns a decoder of some bytes. The slices that it returns share their memory.
func NewDecoder(b []byte) *Decoder { return &Decoder{rest: b} }

// More reports whether any bytes are left.
func (d *Decoder) More() bool { return len(d.rest) > 0 }

// Rest returns the bytes that are left.
func (d *Decoder) Rest() []byte { return d.rest }

// Fail marks the input as malformed.
func (d *Decoder) Fail() { *d = Decoder{failed: true} }

// Failed reports whether the input was malformed.
func (d *Decoder) Failed() bool { return d.failed }

// Err returns ErrDamaged if the input was malformed.
func (d *Decoder) Err() error {
	if d.failed {
		return errMalformed
	}
	return nil
}

// Uint reads what AppendUint wrote.
func (d *Decoder) Uint() uint64 {
	if len(d.rest) > 0 && d.rest[0] < 0x80 { // Most numbers are lengths of one byte.
		n := d.rest[0]
		d.rest = d.rest[1:]
		return uint64(n)
	}
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.Fail()
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// Int reads what AppendInt wrote.
func (d *Decoder) Int() int64 {
	n := d.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Bool reads what AppendBool wrote.
func (d *Decoder) Bool() bool { return d.Uint() != 0 }

// Count reads the length of a list whose items follow. Each item has at least one byte, so a
// malformed length cannot cause a large allocation.
func (d *Decoder) Count() int {
	n := d.Uint()
	if n > uint64(len(d.rest)) {
		d.Fail()
		return 0
	}
	return int(n)
}

// Bytes reads what AppendBytes wrote.
func (d *Decoder) Bytes() []byte {
	n := d.Count()
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

// Text is Bytes for a string.
func (d *Decoder) Text() string { return string(d.Bytes()) }

// Strings reads what AppendStrings wrote. The strings share one allocation.
func (d *Decoder) Strings() []string {
	count := d.Count()
	if count == 0 {
		return nil
	}
	again := *d
	for range count {
		d.Bytes()
	}
	if d.failed {
		return nil
	}
	texts := string(again.rest[:len(again.rest)-len(d.rest)])
	list := make([]string, count)
	for i := range list {
		size := len(again.Bytes())
		end := len(texts) - (len(again.rest) - len(d.rest))
		list[i] = texts[end-size : end]
	}
	return list
}

// A number in a key is big-endian, so that keys sort as their numbers do.
const (
	UintKeyBytes = 8
	PairKeyBytes = 2 * UintKeyBytes
)

// UintKey returns the key of a number.
func UintKey(n uint64) []byte { return binary.BigEndian.AppendUint64(make([]byte, 0, PairKeyBytes), n) }

// KeyUint returns the number that a key starts with.
func KeyUint(key []byte) uint64 { return binary.BigEndian.Uint64(key) }

// PairKey returns the key of two numbers.
func PairKey(first, second uint64) []byte {
	return binary.BigEndian.AppendUint64(UintKey(first), second)
}

// KeyPair returns the two numbers that a key starts with.
func KeyPair(key []byte) (first, second uint64) { return KeyUint(key), KeyUint(key[UintKeyBytes:]) }

// A time in a key has its sign bit flipped, so that keys sort as their times do.
const signBit = 1 << 63

// AppendTimeKey appends a time as a part of a key.
func AppendTimeKey(dst []byte, t int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(t)^signBit)
}

// KeyTime returns the time that a key starts with.
func KeyTime(key []byte) int64 { return int64(KeyUint(key) ^ signBit) }
