package cluster

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/store"
)

// errOutcomeUnknown refuses an append after one that failed. Until the commit log is opened again,
// the node cannot tell where the stream ends.
var errOutcomeUnknown = errors.New("the outcome of the last append is not yet known")

// commitLog is a store.CommitLog in a stream, for as long as this node owns the job. A lease
// only says who should write. What keeps a stale owner out is that each append names the
// message before it, and that no owner claims a stream after one with a higher epoch.
type commitLog struct {
	// epoch is the revision of the catalog entry that made this node the owner.
	epoch uint64
	// owning ends when the node stops owning the job, which interrupts every call to NATS.
	owning     context.Context
	stopOwning context.CancelFunc
	// dropCopies has the other nodes delete their copies of the job's file, if those are outdated.
	dropCopies func(context.Context) error
	// background counts the checkpoint that is being taken, if there is one.
	background sync.WaitGroup
	// appendsBegun numbers the appends as they begin. Confirm reads it without the lock.
	appendsBegun atomic.Uint64

	// mu guards the fields below, and is held for the whole of each append.
	mu sync.Mutex
	*follower
	// store is the job's file as Open last opened it. Checkpoints copy it.
	store *store.Store
	// replacedAt is the sequence number of the last message by which this owner gave the job a new file.
	replacedAt uint64
	// lastSucceeded is the number of the latest append that succeeded.
	lastSucceeded uint64
	// checkpointing keeps another checkpoint from starting. It is set while one is being taken,
	// during a replacement, and for good by close.
	checkpointing bool
}

// close interrupts the appends and waits for a running checkpoint to end. After it, the caller may
// use the follower again.
func (c *commitLog) close() {
	c.stopOwning()
	c.mu.Lock()
	c.checkpointing = true // No checkpoint may start after this.
	c.mu.Unlock()
	c.background.Wait()
}

// Open brings the job's file up to the end of the stream, claims the stream and opens the file. It
// returns errFenced if an owner with a higher epoch has claimed the stream.
func (c *commitLog) Open(file store.File) (_ *store.Store, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	began := time.Now()
	for {
		if err := c.catchUp(c.owning); err != nil {
			return nil, err
		}
		if c.end.epoch > c.epoch {
			// A checkpoint that is under way must not be appended after the new owner's messages.
			c.upToDate = false
			return nil, errFenced
		}
		// The claim fails if the previous owner, which may not know of this one yet, appends first.
		// Then the loop reads that message and claims again.
		err = c.write(kindClaim, nil)
		if err == nil {
			break
		}
		if !errors.Is(err, errFenced) || time.Since(began) > appendTimeout {
			return nil, err
		}
	}
	c.store, err = store.OpenFile(file)
	c.upToDate = err == nil
	return c.store, err
}

// write appends one message to the stream. The caller holds c.mu.
func (c *commitLog) write(k messageKind, payload []byte) (err error) {
	if !c.upToDate {
		return errOutcomeUnknown
	}
	if err := c.owning.Err(); err != nil {
		return errFenced
	}
	number := c.appendsBegun.Add(1)
	c.end, err = c.append(c.owning, c.end, k, c.epoch, payload)
	if err != nil {
		c.upToDate = false
		return err
	}
	c.lastSucceeded = number
	c.countBytes(k, len(payload))
	return nil
}

// Commit appends a transaction's record to the stream, in as many parts as it needs, and then
// stores the transaction in the job's file.
func (c *commitLog) Commit(tx *store.Transaction) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	record := tx.Record
	size := c.maxPayload()
	for len(record) > size {
		if err := c.write(kindPart, record[:size]); err != nil {
			return err
		}
		record = record[size:]
	}
	if err := c.write(kindLastPart, record); err != nil {
		return err
	}
	// The file is behind the stream until Store succeeds, and stays so if Store fails or panics.
	c.upToDate = false
	if err := tx.Store(c.end.encode()); err != nil {
		return err
	}
	c.upToDate = true
	c.checkpointIfDue()
	return nil
}

// Confirm returns nil if this node owned the job at some moment during the call. Any successful
// append that began after the call proves that, so concurrent reads share one probe.
func (c *commitLog) Confirm() error {
	before := c.appendsBegun.Load()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastSucceeded > before && c.upToDate {
		return nil
	}
	if err := c.write(kindProbe, nil); err != nil {
		return err
	}
	c.checkpointIfDue()
	return nil
}
