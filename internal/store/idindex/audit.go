package idindex

import (
	"github.com/zeebo/xxh3"

	"github.com/errata-stream/errata/internal/store/bloom"
	"github.com/errata-stream/errata/internal/store/kv"
)

// Audit compares the runs of an index that is not being written with the lines of its journal.
// It needs no memory for entries: it compares sums of their digests, which have no order.
type Audit struct {
	seed bloom.Seed
	runs []*run
	// want is the sum for the lines that have been noted.
	want uint64
}

// NewAudit starts an audit of the committed runs.
func (x *Index) NewAudit() *Audit { return &Audit{seed: x.seed, runs: x.Snapshot().generation.runs} }

func (e entry) digest() uint64 { return xxh3.Hash(appendEntry(nil, e)) }

// Note takes a line that changed the event with an ID.
func (a *Audit) Note(id []byte, seq uint64) {
	if seq < through(a.runs) {
		a.want += entry{a.seed.Hash(id), seq}.digest()
	}
}

// Check makes sure that, from a sequence number on, lookups in the runs find just the noted lines.
func (a *Audit) Check(runs kv.Bucket, fromSeq uint64) error {
	var got uint64
	for _, r := range a.runs {
		reader := newRunReader(r)
		for {
			found, err := reader.next(runs)
			if err != nil {
				return err
			}
			if !found {
				break
			}
			probe := bloom.NewProbe(reader.entry.hash)
			if reader.entry.seq >= fromSeq && r.filter.MayHave(&probe) {
				got += reader.entry.digest()
			}
		}
	}
	if got != a.want {
		return kv.Damaged("the ID index differs from the journal")
	}
	return nil
}

// CheckRecords reads every record of the runs, and compares them with nothing.
func (a *Audit) CheckRecords(runs kv.Bucket) error {
	for _, r := range a.runs {
		if err := r.list(runs).Check(); err != nil {
			return err
		}
	}
	return nil
}
