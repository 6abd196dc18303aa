package cluster

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/store"
)

var errUnsure = errors.New("the outcome of the last append is not yet known")

// journal is a store.CommitLog in a stream, for as long as this node owns the job. A lease
// only says who should write. What keeps a stale owner out is that each append names the
// message before it, and that no owner claims a stream after one with a higher epoch.
type journal struct {
	epoch      uint64
	owning     context.Context
	disown     context.CancelFunc
	background sync.WaitGroup
	begun      atomic.Uint64 // appends

	mu sync.Mutex
	*follower
	store  *store.Store
	done   uint64 // the last of those that succeeded
	saving bool
}

// close ends the appends, and leaves the follower to the caller.
func (j *journal) close() {
	j.disown()
	j.mu.Lock() // so that no checkpoint starts after this
	j.saving = true
	j.mu.Unlock()
	j.background.Wait()
}

func (j *journal) Open(file store.File) (_ *store.Store, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for began := time.Now(); ; {
		if err := j.catchUp(j.owning); err != nil {
			return nil, err
		}
		if j.end.epoch > j.epoch {
			j.known = false // or a checkpoint under way could be appended after the new owner's messages
			return nil, errFenced
		}
		// The owner before may get one more in, until it learns of this one.
		err = j.write(claim, nil)
		if err == nil {
			break
		}
		if !errors.Is(err, errFenced) || time.Since(began) > appendTimeout {
			return nil, err
		}
	}
	j.store, err = store.OpenFile(file)
	j.known = err == nil
	return j.store, err
}

// write appends one message, under the lock.
func (j *journal) write(k kind, payload []byte) (err error) {
	if !j.known {
		return errUnsure
	}
	if err := j.owning.Err(); err != nil {
		return errFenced
	}
	number := j.begun.Add(1)
	j.end, err = j.append(j.owning, j.end, k, j.epoch, payload)
	if err != nil {
		j.known = false
		return err
	}
	j.done = number
	j.weigh(k, len(payload))
	return nil
}

func (j *journal) Commit(tx *store.Transaction) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	record := tx.Record
	for size := j.maxPayload(); len(record) > size; record = record[size:] {
		if err := j.write(part, record[:size]); err != nil {
			return err
		}
	}
	if err := j.write(lastPart, record); err != nil {
		return err
	}
	j.known = false // if this panics
	if err := tx.Store(j.end.encode()); err != nil {
		return err
	}
	j.known = true
	j.saveIfDue()
	return nil
}

// Confirm rests on any append that began after the call did, so that many reads share one.
func (j *journal) Confirm() error {
	before := j.begun.Load()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.done > before && j.known {
		return nil
	}
	if err := j.write(probe, nil); err != nil {
		return err
	}
	j.saveIfDue()
	return nil
}
