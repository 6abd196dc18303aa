package store

import (
	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/store/kv"
)

// A shared commit log carries each transaction as its steps: every change that it made to the
// database, in order. A step is its kind, a bucket, an inner bucket or none, a key and a value.

// The kinds of step.
const (
	stepPut = iota
	stepDelete
	stepCreateBucket
	stepDeleteBucket
	stepCreateTopBucket
)

// recordingTx is a write transaction whose buckets append their changes to a list of steps.
type recordingTx struct {
	kv.Tx
	steps *[]byte
}

func (t recordingTx) Bucket(name string) kv.Bucket {
	return &recordingBucket{bucket: t.Tx.Bucket(name), name: name, steps: t.steps}
}

func (t recordingTx) CreateBucket(name string) error {
	created := recordingBucket{name: name, steps: t.steps}
	created.record(stepCreateTopBucket, nil, nil)
	return t.Tx.CreateBucket(name)
}

// recordingBucket is a bucket of a recordingTx.
type recordingBucket struct {
	bucket kv.Bucket
	// name is that of the top-level bucket.
	name string
	// inner is the name inside that bucket, or nil if this is that bucket.
	inner []byte
	steps *[]byte
}

func (b *recordingBucket) record(kind byte, key, value []byte) {
	steps := append(*b.steps, kind)
	steps = codec.AppendBytes(steps, b.name)
	steps = codec.AppendBytes(steps, b.inner)
	steps = codec.AppendBytes(steps, key)
	*b.steps = codec.AppendBytes(steps, value)
}

func (b *recordingBucket) Err() error                     { return b.bucket.Err() }
func (b *recordingBucket) Get(key []byte) ([]byte, error) { return b.bucket.Get(key) }
func (b *recordingBucket) NewValue(size int) []byte       { return b.bucket.NewValue(size) }
func (b *recordingBucket) Cursor() kv.Cursor              { return b.bucket.Cursor() }

func (b *recordingBucket) Bucket(name []byte) kv.Bucket {
	return &recordingBucket{bucket: b.bucket.Bucket(name), name: b.name, inner: name, steps: b.steps}
}

func (b *recordingBucket) Put(key, value []byte) error {
	b.record(stepPut, key, value)
	return b.bucket.Put(key, value)
}

func (b *recordingBucket) Delete(key []byte) error {
	b.record(stepDelete, key, nil)
	return b.bucket.Delete(key)
}

func (b *recordingBucket) CreateBucket(name []byte) error {
	b.record(stepCreateBucket, name, nil)
	return b.bucket.CreateBucket(name)
}

func (b *recordingBucket) DeleteBucket(name []byte) error {
	b.record(stepDeleteBucket, name, nil)
	return b.bucket.DeleteBucket(name)
}

// replaySteps makes the changes that a recordingTx recorded.
func replaySteps(tx kv.Tx, steps []byte) error {
	d := codec.NewDecoder(steps)
	for d.More() {
		if err := replayStep(tx, d); err != nil {
			return err
		}
	}
	return nil
}

func replayStep(tx kv.Tx, d *codec.Decoder) error {
	kind := d.Uint()
	name := d.Text()
	inner := d.Bytes()
	key := d.Bytes()
	value := d.Bytes()
	if d.Failed() {
		return d.Err()
	}
	if kind == stepCreateTopBucket {
		return tx.CreateBucket(name)
	}
	bucket := tx.Bucket(name)
	if len(inner) > 0 {
		bucket = bucket.Bucket(inner)
	}
	switch kind {
	case stepPut:
		return bucket.Put(key, value)
	case stepDelete:
		return bucket.Delete(key)
	case stepCreateBucket:
		return bucket.CreateBucket(key)
	case stepDeleteBucket:
		return bucket.DeleteBucket(key)
	}
	return ErrNewerFormat
}
