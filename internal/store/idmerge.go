package store

import (
	"bytes"
	"slices"
)

// Runs are merged so that few filters need asking. The writer does it a step with
// each transaction, so there is no long pause and nothing to coordinate. The inputs
// serve lookups until the output is whole.

const (
	// A run is merged with all later ones once they hold this many times its entries.
	mergeRatio = 5
	// A step moves this many entries for each that its transaction added, which is
	// more than each is moved in its life, and a few besides.
	mergePace     = 4
	minMergeSteps = 2 * runBlockEntries
)

func mergeSteps(w *writeTx) int { return minMergeSteps + mergePace*w.update.addedIDs }

type idMerge struct {
	inputs []*idRun
	heads  []*runHead // of the inputs that have entries left
	out    *runWriter
}

// runHead reads a run from its start.
type runHead struct {
	run     *idRun
	entry   idEntry
	rest    []byte // of the block, after entry
	nextKey []byte
}

func (h *runHead) advance(r *Reader) (ok bool, err error) {
	if len(h.rest) == 0 {
		c := h.run.shelf(r).seek(h.nextKey)
		if !c.ok() || c.key[0] != runBlock {
			return false, c.err
		} else if h.rest, err = c.payload(); err != nil {
			return false, err
		}
		h.nextKey = append(bytes.Clone(c.key), 0)
	}
	h.entry, h.rest = entryAt(h.rest, 0), h.rest[entryBytes:]
	return true, nil
}

func (x *idIndex) merge(w *writeTx) error {
	if err := x.planMerge(w); err != nil || len(x.merges) == 0 {
		return err
	}
	m := x.merges[len(x.merges)-1] // the newest is the smallest
	if err := m.step(w, mergeSteps(w)); err != nil || len(m.heads) > 0 {
		return err
	}
	x.merges = slices.Delete(x.merges, len(x.merges)-1, len(x.merges))
	at := slices.Index(x.runs, m.inputs[0])
	x.runs = slices.Replace(slices.Clone(x.runs), at, at+len(m.inputs), m.out.idRun)
	for _, run := range m.inputs {
		if err := run.shelf(&w.Reader).delete([]byte{runSize}); err != nil {
			return err
		}
		x.litter = append(x.litter, run.name())
	}
	return m.out.finish()
}

// planMerge starts the largest merge that is due among the runs that none has taken.
func (x *idIndex) planMerge(w *writeTx) error {
	free := x.runs
	if n := len(x.merges); n > 0 {
		taken := x.merges[n-1].inputs
		free = free[slices.Index(free, taken[len(taken)-1])+1:]
	}
	var inputs []*idRun
	var entries, later int
	trimmedSeq := w.store.base.Load().State.NextSeq
	for i, run := range slices.Backward(free) {
		// Runs of one generation differ a little. Under retention the later ones shrink, and may
		// never outgrow a large run, so that is also due once it has been trimmed.
		if later > 0 && (later+later/8 >= mergeRatio*run.count || run.toSeq <= trimmedSeq) {
			inputs, entries = free[i:], later+run.count
		}
		later += run.count
	}
	if inputs == nil {
		return nil
	}
	name := (&idRun{fromSeq: inputs[0].fromSeq, toSeq: inputs[len(inputs)-1].toSeq}).name()
	if w.bucket(idBucket).child(name).Bucket != nil { // the same merge was interrupted, and is yet to be swept
		return nil
	}
	out, err := newRunWriter(w, inputs[0].fromSeq, inputs[len(inputs)-1].toSeq, entries)
	if err != nil {
		return err
	}
	m := &idMerge{inputs: slices.Clone(inputs), out: out}
	for _, run := range inputs {
		if compareIDs(run.highest, out.highest) > 0 {
			out.highest = run.highest
		}
		head := &runHead{run: run, nextKey: []byte{runBlock}}
		if ok, err := head.advance(&w.Reader); err != nil {
			return err
		} else if ok {
			m.heads = append(m.heads, head)
		}
	}
	x.merges = append(x.merges, m)
	return nil
}

func (m *idMerge) step(w *writeTx, entries int) error {
	m.out.out = m.out.shelf(&w.Reader)
	base := w.store.base.Load()
	for ; entries > 0 && len(m.heads) > 0; entries-- {
		least := 0
		for i, head := range m.heads {
			if head.entry.hash <= m.heads[least].entry.hash { // on a tie, the later run
				least = i
			}
		}
		if e := m.heads[least].entry; base.keeps(e.seq) {
			if err := m.out.add(e); err != nil {
				return err
			}
		}
		if ok, err := m.heads[least].advance(&w.Reader); err != nil {
			return err
		} else if !ok {
			m.heads = slices.Delete(m.heads, least, least+1)
		}
	}
	return nil
}

// PaceMerges counts the IDs that NoteID was given towards this transaction's step.
func (u *Update) PaceMerges(noted int) { u.addedIDs += noted }
