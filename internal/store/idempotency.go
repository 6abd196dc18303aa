package store

import (
	"errors"
	"math"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/store/idindex"
	"github.com/errata-stream/errata/internal/store/kv"
)

// A commit has its idempotency key, and the key index finds commits by their keys. That is a
// second ID index, whose entries have versions in place of sequence numbers. So a new key costs
// a look at some filters in memory, and nothing is written for it until a checkpoint.
//
// Format 1 gave each key a record in a bucket, which took longer than all else in a small write.
// Those records are still read, and are deleted as their commits expire.

// loadKeyIndex loads the key index, and notes again the keys that it has not stored.
func (s *Store) loadKeyIndex(tx kv.Tx) error {
	oldKeys := listIn(tx, oldKeyBucket).Last()
	s.hasOldKeys = oldKeys.Valid()
	indexed, err := getMetaUint(tx, keysIndexedKey)
	if err := errors.Join(oldKeys.Err, err); err != nil {
		return err
	}
	runs := tx.Bucket(keyBucket)
	if s.persister.format < 2 {
		runs = nil
	}
	s.keys, s.persister.keys, err = idindex.Load(runs, s.hashSeed, indexed)
	if err != nil {
		return err
	}

	// A checkpoint is stored only once the index has stored the keys up to it.
	r := &Reader{store: s, tx: tx}
	checkpoint, _, err := r.Checkpoint(math.MaxUint64)
	if err != nil {
		return err
	}
	return r.Commits(max(indexed, checkpoint.State.Version+1), func(c *Commit) (bool, error) {
		s.noteKey(c)
		return true, nil
	})
}

// noteKey adds a commit to the key index if it has a key, and returns how many entries that made.
func (s *Store) noteKey(c *Commit) (entries int) {
	if c.IdempotencyKey == "" {
		return 0
	}
	s.keys.Note([]byte(c.IdempotencyKey), c.State.Version)
	return 1
}

// retainedVersions says which commits a journal that starts from a checkpoint has.
func (c *Checkpoint) retainedVersions() idindex.Retained {
	return idindex.Retained{From: c.State.Version + 1, Older: func(uint64) bool { return false }}
}

// CommitByKey returns the latest commit that came with an idempotency key, or nil if there is none
// after a version. Like IDSeqs, it is for the job's writer.
func (r *Reader) CommitByKey(key string, after uint64) (found *Commit, err error) {
	if err := r.begin(); err != nil {
		return nil, err
	}
	base := r.store.Base()
	after = max(after, base.State.Version)
	err = r.keys.Find(r.tx.Bucket(keyBucket), base.retainedVersions(), []byte(key), func(version uint64) (more bool, _ error) {
		if version <= after {
			return false, nil
		}
		c, err := r.Commit(version)
		if err == nil && c.IdempotencyKey == key { // The index goes by hashes, so the key may be another.
			found = c
		}
		return found == nil, err
	})
	if found != nil || err != nil || !r.store.hasOldKeys {
		return found, err
	}
	version, err := versionByOldKey(r.tx, key)
	if err != nil || version <= after {
		return nil, err
	}
	return r.Commit(version)
}

// oldKey returns the key of format 1's record for an idempotency key.
func oldKey(text string) []byte { return append([]byte{'k'}, text...) }

// versionByOldKey returns the version that format 1's record for an idempotency key has, or 0.
func versionByOldKey(tx kv.Tx, key string) (uint64, error) {
	payload, err := listIn(tx, oldKeyBucket).Get(oldKey(key))
	return codec.NewDecoder(payload).Uint(), err
}

// deleteOldKeys deletes format 1's records for the keys of a range of versions, unless a later
// version has used them again.
func (w *writeTx) deleteOldKeys(from, through uint64) error {
	if !w.store.hasOldKeys {
		return nil
	}
	if err := w.tables.flush(commitTable); err != nil {
		return err
	}
	return w.reader.Commits(from, func(c *Commit) (bool, error) {
		more := c.State.Version < through
		if c.IdempotencyKey == "" {
			return more, nil
		}
		latest, err := versionByOldKey(w.tx, c.IdempotencyKey)
		if err != nil || latest != c.State.Version {
			return more, err
		}
		return more, listIn(w.tx, oldKeyBucket).Delete(oldKey(c.IdempotencyKey))
	})
}
