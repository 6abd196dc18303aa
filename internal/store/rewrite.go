package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"math"
	"slices"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// copyStepBytes is about how much a Rewrite copies in one transaction.
const copyStepBytes = 4 << 20

// Rewrite is a new file for a job, which is filled from the job's own while the job runs. A restart
// deletes it, unless it has taken that file's place. It is for one goroutine.
type Rewrite struct {
	*Store
	// source reads the job's own file, which must not be trimmed meanwhile.
	source func(read func(*Reader) error) error
	// job is that file.
	job File
	// copied has the last key that has been copied from each bucket of the source.
	copied map[copyRoute][]byte
	// isInstalled is whether the store has passed to the job.
	isInstalled bool
}

// copyRoute names a bucket of the source and the one that it is copied to.
type copyRoute struct{ from, to string }

// NewRewrite makes an empty file beside a job's. Discard must follow.
func NewRewrite(job File, meta Meta, source func(read func(*Reader) error) error) (*Rewrite, error) {
	draft := job
	draft.Shared = nil
	draft.Path += "." + rand.Text() + partialSuffix
	err := draft.create(&meta)
	var s *Store
	if err == nil {
		s, err = OpenFile(draft)
	}
	if err != nil {
		draft.Discard()
		return nil, err
	}
	w := &Rewrite{Store: s, source: source, job: job, copied: map[copyRoute][]byte{}}
	if err := s.Update(func(u *Update) { u.PutLineage(meta.Lineage) }); err != nil {
		w.Discard()
		return nil, err
	}
	return w, nil
}

// AppendLines adds lines that a journal has had. Their sequence numbers rise, and may have gaps.
func (u *Update) AppendLines(lines []Line) {
	u.addAction(func(w *writeTx) error { return w.encoder.encodeStoredLines(lines) })
}

// AppendCommit adds a commit that a journal has had, and its refusals, without its lines and its changes.
func (u *Update) AppendCommit(c *Commit, refusals []Refusal) {
	u.keys.added += u.store.noteKey(c)
	u.addAction(func(w *writeTx) error {
		for _, r := range refusals {
			if err := w.encoder.encodeRefusal(r); err != nil {
				return err
			}
		}
		return w.encoder.encodeCommit(c)
	})
}

// AppendChanges adds the changes of a commit, and nothing else of its effect.
func (u *Update) AppendChanges(effect *engine.Commit) {
	u.addAction(func(w *writeTx) error {
		v := appended{effect: effect}
		return errors.Join(w.encoder.encode(changeTable, v), w.encoder.encode(causeTable, v))
	})
}

// CopyChangelog goes on copying the changelog, through a version.
func (w *Rewrite) CopyChangelog(through uint64) error {
	keys := keyRange{codec.UintKey(0), codec.UintKey(through + 1)}
	_, changesErr := w.copy(changeTable, 0, 0, keys, nil)
	_, causesErr := w.copy(causeTable, 0, 0, keys, nil)
	return errors.Join(changesErr, causesErr)
}

// CopyEra goes on copying an era's own tables: the rows that end by one time, and the members of those
// that end by another.
func (w *Rewrite) CopyEra(era int, lockedThrough, sealedThrough int64) error {
	for _, t := range eraTables {
		through := sealedThrough
		if t == rowTable {
			through = lockedThrough
		}
		if _, err := w.copy(t, era, era, keyRange{timeKey(instant.None), timeKey(through + 1)}, nil); err != nil {
			return err
		}
	}
	return nil
}

// CopyRows goes on copying to an era the locked rows of another that end after one time and by another.
// It leaves out those whose keys have a prefix, unless that is nil, and returns how many it has added.
func (w *Rewrite) CopyRows(fromEra, toEra int, after, through int64, except *row.Key) (uint64, error) {
	return w.copy(rowTable, fromEra, toEra, keyRange{timeKey(after + 1), timeKey(through + 1)}, func(key []byte) bool {
		return except != nil && bytes.HasPrefix(key[spanKeyBytes:], []byte(*except))
	})
}

// entry is a key and a value of a table or a bucket.
type entry struct{ key, value []byte }

// copy copies those entries of a range that come after the last that it has copied, but for those
// that skip refuses. skip may be nil.
func (w *Rewrite) copy(t table, fromEra, toEra int, keys keyRange, skip func(key []byte) bool) (count uint64, _ error) {
	route := copyRoute{t.bucket(fromEra), t.bucket(toEra)}
	if last := w.copied[route]; bytes.Compare(last, keys.from) >= 0 {
		keys.from = slices.Concat(last, []byte{0})
	}
	for keys.from != nil {
		var entries []entry
		err := w.source(func(r *Reader) (err error) {
			r.UseEra(fromEra)
			keys, err = r.scanRange(t, keys, copyStepBytes, func(key, value []byte) error {
				if skip == nil || !skip(key) {
					entries = append(entries, entry{bytes.Clone(key), bytes.Clone(value)})
				}
				return nil
			})
			return err
		})
		if err == nil && len(entries) > 0 {
			w.copied[route] = entries[len(entries)-1].key
			err = w.Update(func(u *Update) { u.addAction(addEntries(t, toEra, entries)) })
		}
		if err != nil {
			return 0, err
		}
		count += uint64(len(entries))
	}
	return count, nil
}

func addEntries(t table, era int, entries []entry) func(*writeTx) error {
	return func(w *writeTx) error {
		err := w.tables.useEra(era)
		for i := 0; i < len(entries) && err == nil; i++ {
			err = w.tables.add(t, entries[i].key, entries[i].value)
		}
		return err
	}
}

// CopyCheckpoints copies the checkpoints of the versions up to one.
func (w *Rewrite) CopyCheckpoints(through uint64) error {
	next := codec.UintKey(0)
	for {
		var found entry
		err := w.source(func(r *Reader) error {
			key, value, err := r.tx.Bucket(checkpointBucket).Cursor().Seek(next)
			found = entry{bytes.Clone(key), bytes.Clone(value)}
			return err
		})
		if err != nil || len(found.key) != codec.PairKeyBytes || codec.KeyUint(found.key) > through {
			return err
		}
		put := func(w *writeTx) error { return w.tx.Bucket(checkpointBucket).Put(found.key, found.value) }
		if err := w.Update(func(u *Update) { u.addAction(put) }); err != nil {
			return err
		}
		next = codec.PairKey(codec.KeyUint(found.key), math.MaxUint64)
	}
}

// Ship gives the job's commit log all that the file has so far, so that Install has little left to do.
func (w *Rewrite) Ship(ctx context.Context) (err error) {
	if w.replacement == nil {
		w.replacement, err = w.job.commitLog().BeginReplacement(ctx, w.file.Path)
		return err
	}
	return w.replacement.Flush()
}

// Install makes the file the job's, after Ship. closeOld closes the job's own store. The rewrite's store
// stays open, and is the caller's from then on. After an error the job has one file or the other.
func (w *Rewrite) Install(closeOld func() error) error {
	replacement := w.replacement
	err := replacement.Commit(func(mark []byte) (*Store, error) {
		w.replacement = nil
		if mark != nil {
			put := func(w *writeTx) error { return putMeta(w.tx, markKey, mark) }
			if err := w.Update(func(u *Update) { u.addAction(put) }); err != nil {
				return nil, err
			}
		}
		if err := closeOld(); err != nil {
			return nil, err
		}
		return w.Store, w.moveTo(w.job)
	})
	w.replacement = replacement
	w.isInstalled = err == nil
	if w.isInstalled {
		w.endReplacement()
	}
	return err
}

// moveTo gives the store's file the path of another. Not every system can rename a file that is open.
func (w *Rewrite) moveTo(to File) error {
	if err := w.db.Close(); err != nil {
		return err
	}
	// Freeing a large file takes long, and writes are waiting. With a second name that is left to Discard.
	_ = to.volume().link(to.Path, w.replaced().Path)
	if err := w.file.renameTo(to); err != nil {
		return err
	}
	db, err := to.volume().reopen(to.Path)
	if err != nil {
		return err
	}
	w.db = db
	w.file = to
	return nil
}

// replaced returns the name under which the job's earlier file waits for Discard.
func (w *Rewrite) replaced() File {
	file := w.job
	file.Path += ".replaced" + partialSuffix
	return file
}

func (w *Rewrite) endReplacement() {
	if w.replacement != nil {
		w.replacement.Close()
		w.replacement = nil
	}
}

// Publish closes the file, and makes it that of the new job which it was made for. Its job must not exist.
func (w *Rewrite) Publish() error {
	if err := w.Close(); err != nil {
		return err
	}
	err := w.file.renameTo(w.job)
	if err != nil {
		w.job.Discard()
	}
	return err
}

// Discard deletes the file or, after Install, the one that it replaced.
func (w *Rewrite) Discard() {
	w.replaced().Discard()
	if !w.isInstalled {
		w.endReplacement()
		_ = w.Close() // Nothing in it is needed any more.
		w.file.Discard()
	}
}
