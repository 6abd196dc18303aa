package coldstore

import (
	"bytes"
	"slices"

	"github.com/tidwall/btree"

	"github.com/errata-stream/errata/internal/store/bloom"
)

// entries is the part of a State that has values under keys.
type entries struct {
	in *Files
	// memtable has the entries and tombstones that are in no run yet.
	memtable      btree.Map[string, []byte]
	memtableBytes int64
	// runs are oldest first. merge is nil unless some of them are being merged.
	runs  []*run
	merge *merge
}

// entryOverheadBytes is about what the memtable takes for an entry, beside its key and its value.
const entryOverheadBytes = 80

// largeMemtableBytes is the size from which the memtable is flushed between spills. Within one it may
// grow to several times that, since each run adds to the merging.
const largeMemtableBytes = 16 << 20

// Put implements cold.Store.
func (e *entries) Put(key, value []byte) {
	old, replaced := e.memtable.Set(string(key), bytes.Clone(value))
	e.memtableBytes += int64(len(value) - len(old))
	if !replaced {
		e.memtableBytes += int64(len(key) + entryOverheadBytes)
	}
	if e.memtableBytes > 4*largeMemtableBytes {
		e.flush()
	}
}

// Delete implements cold.Store.
func (e *entries) Delete(key []byte) { e.Put(key, nil) }

// Get implements cold.Store.
func (e *entries) Get(key []byte) ([]byte, error) {
	if value, found := e.memtable.Get(string(key)); found {
		return value, nil
	}
	probe := bloom.NewProbe(e.in.seed.Hash(key))
	for _, r := range slices.Backward(e.runs) {
		if !r.filter.MayHave(&probe) {
			continue
		}
		value, found, err := r.get(key, e.in)
		switch {
		case err != nil || found && len(value) == 0:
			return nil, err
		case found:
			return value, nil
		}
	}
	return nil, nil
}

// Scan implements cold.Store.
func (e *entries) Scan(from []byte, visit func(key, value []byte) bool) error {
	all, err := seekAll(e.runs, from, e.in)
	if err != nil {
		return asDamage(err)
	}
	recent := &memtableCursor{iterator: e.memtable.Iter()}
	recent.arrive(recent.iterator.Seek(string(from)))
	all = append(all, recent)
	return asDamage(all.each(func(key, value []byte) bool { return len(value) == 0 || visit(key, value) }))
}

// flush makes a run of the memtable, and frees each entry as it goes.
func (e *entries) flush() {
	if e.memtable.Len() == 0 {
		return
	}
	out := newRunBuilder(e.in, e.memtable.Len(), len(e.runs) == 0)
	var key []byte
	for e.memtable.Len() > 0 {
		text, value, _ := e.memtable.PopMin()
		key = append(key[:0], text...)
		out.add(key, value)
	}
	e.runs = append(e.runs, out.finish()...)
	e.memtableBytes = 0
}

func (e *entries) indexBytes() (size int64) {
	for _, r := range e.runs {
		size += r.bytes
	}
	return size
}

// merge makes one run of some adjacent ones, a step at a time. They serve reads until it is whole.
type merge struct {
	inputs  []*run
	cursors cursors
	out     *runBuilder
}

// dueForMerge returns the longest tail of the runs that should be merged, or nil. A run is merged
// with all later ones once they could replace it several times over, or delete much of it.
func (e *entries) dueForMerge() (inputs []*run) {
	const ratio = 3
	later := 0
	for i, r := range slices.Backward(e.runs) {
		if later+later/8 >= ratio*r.count {
			inputs = e.runs[i:]
		}
		later += r.count + ratio*r.tombstones
	}
	return slices.Clone(inputs)
}

// tidy flushes a memtable that has grown large, or takes a step of a merge if one is due.
func (e *entries) tidy(budget int) (worked bool, err error) {
	if e.memtableBytes > largeMemtableBytes {
		e.flush()
		return true, nil
	}
	if e.merge == nil {
		e.merge, err = e.startMerge()
	}
	m := e.merge
	if m == nil || err != nil {
		return false, err
	}
	err = m.cursors.each(func(key, value []byte) bool {
		if budget <= 0 {
			return false
		}
		m.out.add(key, value)
		budget -= len(key) + len(value) + entryOverheadBytes
		return true
	})
	if err != nil || budget <= 0 {
		return true, err
	}
	first := slices.Index(e.runs, m.inputs[0])
	e.runs = slices.Concat(e.runs[:first], m.out.finish(), e.runs[first+len(m.inputs):])
	for _, input := range m.inputs {
		e.in.delete(input.file)
	}
	e.merge = nil
	return true, nil
}

func (e *entries) startMerge() (*merge, error) {
	inputs := e.dueForMerge()
	if len(inputs) == 0 {
		return nil, nil
	}
	all, err := seekAll(inputs, nil, e.in)
	if err != nil {
		return nil, err
	}
	count := 0
	for _, r := range inputs {
		count += r.count
	}
	return &merge{inputs: inputs, cursors: all, out: newRunBuilder(e.in, count, inputs[0] == e.runs[0])}, nil
}

// cursors are read together. Of entries with the same key, that of the last cursor counts.
type cursors []cursor

func seekAll(runs []*run, from []byte, files *Files) (all cursors, _ error) {
	for _, r := range runs {
		c, err := r.seek(from, files)
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, nil
}

// each visits the entries in order, tombstones too. The one that visit refuses is the next call's first.
func (all cursors) each(visit func(key, value []byte) (more bool)) error {
	var atLeast cursors
	for {
		var least, value []byte
		for _, c := range all {
			key, own := c.entry()
			order := bytes.Compare(key, least)
			switch {
			case key == nil || least != nil && order > 0:
				continue
			case order != 0:
				atLeast = atLeast[:0]
			}
			least = key
			value = own
			atLeast = append(atLeast, c)
		}
		if least == nil || !visit(least, value) {
			return nil
		}
		for _, c := range atLeast {
			if err := c.next(); err != nil {
				return err
			}
		}
	}
}

// memtableCursor is the cursor of the memtable.
type memtableCursor struct {
	iterator btree.MapIter[string, []byte]
	// key is nil at the end.
	key []byte
}

func (c *memtableCursor) arrive(valid bool) {
	if valid {
		c.key = append(c.key[:0], c.iterator.Key()...)
	} else {
		c.key = nil
	}
}

func (c *memtableCursor) entry() (key, value []byte) { return c.key, c.iterator.Value() }

func (c *memtableCursor) next() error {
	c.arrive(c.iterator.Next())
	return nil
}
