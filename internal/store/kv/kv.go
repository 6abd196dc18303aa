// Package kv is what the store needs of an ordered key-value database: transactions, buckets
// and cursors, all of which return errors. Package boltdb implements it in a file, and
// package memdb in memory.
package kv

// DB is a database with one write transaction at a time, and any number of read transactions.
type DB interface {
	// BeginRead returns a snapshot of the last commit. It waits for no write transaction, unless
	// that is enlarging a file's memory mapping. Such a write in turn waits for every open read,
	// so a read must be short, and a goroutine must not begin one inside another.
	BeginRead() (Tx, error)
	// BeginWrite returns the write transaction, once the one before has ended.
	BeginWrite() (Tx, error)
	// Close waits for the write transaction to end. Later transactions fail with ErrClosed.
	Close() error
}

// Tx is a transaction, for use by one goroutine. The keys and values that it returns must not be
// changed, and are valid only until it ends. They may be mapped from a file: see AsDamage.
type Tx interface {
	// ID numbers the commits. A read transaction has the number of the last commit that it
	// holds, and a write transaction has the number that its own commit will have.
	ID() uint64
	// Bucket returns a top-level bucket. See Bucket.Err for one that is missing.
	Bucket(name string) Bucket
	// CreateBucket makes an empty top-level bucket.
	CreateBucket(name string) error
	// Check reads the database's whole structure, and returns the first damage that it finds.
	Check() error
	// ReleaseMemory advises the system that what has been read so far is not needed soon.
	ReleaseMemory()
	// WantedBytes returns how much a write transaction should delete, of what is no longer needed, so
	// that the next ones find room without the database growing.
	WantedBytes() int64
	// Commit makes a write transaction durable and ends it.
	Commit() error
	// Rollback ends a transaction without a commit. It does nothing to one that has ended.
	Rollback()
}

// Bucket is a set of keys in byte order. Each key has a value or names an inner bucket.
type Bucket interface {
	// Err returns why the bucket could not be opened, or nil. Every other method returns that
	// error too, so most callers need not ask. A missing bucket is ErrDamaged.
	Err() error
	// Get returns a key's value, or nil if it has none.
	Get(key []byte) ([]byte, error)
	// Put sets a key's value. The value must not change until the transaction ends.
	Put(key, value []byte) error
	// NewValue returns memory of a size for Put. It may have any content, and is valid until the transaction ends.
	NewValue(size int) []byte
	// Delete removes a key's value, if it has one.
	Delete(key []byte) error
	// Cursor returns a cursor that has no position yet.
	Cursor() Cursor
	// Bucket returns an inner bucket.
	Bucket(name []byte) Bucket
	// CreateBucket makes an empty inner bucket.
	CreateBucket(name []byte) error
	// DeleteBucket removes an inner bucket and all that it holds.
	DeleteBucket(name []byte) error
}

// Cursor walks a bucket in key order. Each method returns the key that it reached, which is nil
// beyond either end, and its value, which is nil for an inner bucket. After that nil key, or after
// a change to the bucket, Next and Prev need a new position from one of the other methods.
type Cursor interface {
	First() (key, value []byte, err error)
	Last() (key, value []byte, err error)
	// Seek moves to the first key that is not below from.
	Seek(from []byte) (key, value []byte, err error)
	Next() (key, value []byte, err error)
	Prev() (key, value []byte, err error)
}

// KeysWhile returns a bucket's first keys, for as long as take accepts them, and the key that it
// refused, or nil. It serves DeleteAll, since a cursor does not survive a deletion.
func KeysWhile(b Bucket, take func(key []byte) bool) (keys [][]byte, next []byte, err error) {
	cursor := b.Cursor()
	next, _, err = cursor.First()
	for err == nil && next != nil && take(next) {
		keys = append(keys, next)
		next, _, err = cursor.Next()
	}
	return keys, next, err
}

// DeleteAll deletes some keys of a bucket.
func DeleteAll(b Bucket, keys [][]byte) error {
	for _, key := range keys {
		if err := b.Delete(key); err != nil {
			return err
		}
	}
	return nil
}
