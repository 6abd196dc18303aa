package kv

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/errata-stream/errata/internal/codec"
)

var (
	// ErrDamaged marks stored data that fails its checks.
	ErrDamaged = codec.ErrDamaged
	// ErrClosed is returned by a database that has been closed.
	ErrClosed = errors.New("database not open")
)

// Damaged returns an ErrDamaged that says what is wrong.
func Damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// AsDamage returns an ErrDamaged if the cause of a panic is a memory fault, and otherwise nil.
// A damaged page can give a key or value that reaches beyond the mapped file, and the fault then
// comes wherever those bytes are first read. It is a panic only under debug.SetPanicOnFault.
func AsDamage(cause any) error {
	if _, isFault := cause.(interface{ Addr() uintptr }); isFault {
		return Damaged("%v", cause)
	}
	return nil
}

// IsFull reports whether an error means that there is no room on the disk.
func IsFull(err error) bool {
	if err == nil {
		return false
	}
	for _, full := range [...]error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG} {
		// bbolt keeps only the text of some errors.
		if errors.Is(err, full) || strings.HasSuffix(err.Error(), full.Error()) {
			return true
		}
	}
	return false
}

// Unopened returns a bucket that could not be opened. All its methods return err.
func Unopened(err error) Bucket { return unopened{err} }

// Missing returns the Unopened bucket for a name that has none.
func Missing(name string) Bucket { return Unopened(Damaged("the bucket %s is missing", name)) }

// unopened is both the bucket that Unopened returns and that bucket's cursor.
type unopened struct{ err error }

func (u unopened) Err() error                         { return u.err }
func (u unopened) Get([]byte) ([]byte, error)         { return nil, u.err }
func (u unopened) Put(_, _ []byte) error              { return u.err }
func (u unopened) Delete([]byte) error                { return u.err }
func (u unopened) Cursor() Cursor                     { return u }
func (u unopened) Bucket([]byte) Bucket               { return u }
func (u unopened) NewValue(size int) []byte           { return make([]byte, size) }
func (u unopened) CreateBucket([]byte) error          { return u.err }
func (u unopened) DeleteBucket([]byte) error          { return u.err }
func (u unopened) First() (_, _ []byte, _ error)      { return nil, nil, u.err }
func (u unopened) Last() (_, _ []byte, _ error)       { return nil, nil, u.err }
func (u unopened) Seek([]byte) (_, _ []byte, _ error) { return nil, nil, u.err }
func (u unopened) Next() (_, _ []byte, _ error)       { return nil, nil, u.err }
func (u unopened) Prev() (_, _ []byte, _ error)       { return nil, nil, u.err }
