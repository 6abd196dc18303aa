package store

import (
	"slices"

	"github.com/errata-stream/errata/internal/store/codec"
	"github.com/errata-stream/errata/internal/store/record"
)

// idempotencyKey returns the bucket's key for a client's key. The prefix makes any text a valid
// key of a record.List.
func idempotencyKey(text string) []byte { return append([]byte{'k'}, text...) }

// putIdempotencyKey files a commit's version under its idempotency key, if it has one.
func (w *writeTx) putIdempotencyKey(c *Commit) error {
	if c.IdempotencyKey == "" {
		return nil
	}
	version := codec.AppendUint(nil, c.State.Version)
	return listIn(w.tx, idempotencyBucket).Put(idempotencyKey(c.IdempotencyKey), version, record.Plain)
}

// versionByKey returns the latest version that came with an idempotency key, or 0.
func (r *Reader) versionByKey(key string) (uint64, error) {
	if err := r.begin(); err != nil {
		return 0, err
	}
	for _, u := range slices.Backward(r.pending) {
		if version, found := u.memtable.byKey[key]; found {
			return version, nil
		}
	}
	payload, err := listIn(r.tx, idempotencyBucket).Get(idempotencyKey(key))
	return codec.NewDecoder(payload).Uint(), err
}

// CommitByKey returns the latest commit that came with an idempotency key, or nil if there is none
// after a version.
func (r *Reader) CommitByKey(key string, after uint64) (*Commit, error) {
	version, err := r.versionByKey(key)
	if err != nil || version <= after {
		return nil, err
	}
	return r.Commit(version)
}

// deleteIdempotencyKeys deletes the keys of a range of versions, unless a later one has used them again.
func (w *writeTx) deleteIdempotencyKeys(from, through uint64) error {
	if err := w.tables.flush(commitTable); err != nil {
		return err
	}
	return w.reader.Commits(from, func(c *Commit) (bool, error) {
		more := c.State.Version < through
		if c.IdempotencyKey == "" {
			return more, nil
		}
		latest, err := w.reader.versionByKey(c.IdempotencyKey)
		if err != nil || latest != c.State.Version {
			return more, err
		}
		return more, listIn(w.tx, idempotencyBucket).Delete(idempotencyKey(c.IdempotencyKey))
	})
}
