package idindex

import (
	"slices"

	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/store/kv"
)

// A run is merged with all later ones once they hold mergeRatio times its entries.
const mergeRatio = 5

// merge makes one run of several adjacent ones, so that a lookup has few filters to ask. It takes
// a step with each transaction. Its inputs serve lookups until its output is whole.
type merge struct {
	inputs []*run
	// readers has one for each input that has entries left, at the next of those.
	readers []*runReader
	out     *runBuilder
}

// dueForMerge returns the longest tail of a list of runs that should be merged, or nil.
func dueForMerge(runs []*run, retained Retained) (inputs []*run) {
	later := 0 // This counts the entries of the runs after r.
	for i, r := range slices.Backward(runs) {
		// Runs that have been merged equally often differ a little in size, hence the eighth.
		outgrown := later+later/8 >= mergeRatio*r.count
		// Under retention the later runs shrink, and may never outgrow a large one.
		trimmed := r.toSeq <= retained.From
		if later > 0 && (outgrown || trimmed) {
			inputs = runs[i:]
		}
		later += r.count
	}
	return inputs
}

// startMergeIfDue starts a merge among the runs that come after those already being merged.
func (w *Writer) startMergeIfDue(runs kv.Bucket, retained Retained) error {
	free := w.runs
	if len(w.merges) > 0 {
		taken := w.merges[len(w.merges)-1].inputs
		free = free[slices.Index(free, taken[len(taken)-1])+1:]
	}
	inputs := dueForMerge(free, retained)
	if inputs == nil {
		return nil
	}
	output := &run{fromSeq: inputs[0].fromSeq, toSeq: through(inputs)}
	if w.findGarbage(output) >= 0 { // A restart interrupted the same merge, whose output must be swept first.
		return nil
	}
	m, err := newMerge(runs, inputs, output)
	if err != nil {
		return err
	}
	w.merges = append(w.merges, m)
	return nil
}

func newMerge(runs kv.Bucket, inputs []*run, output *run) (_ *merge, err error) {
	m := &merge{inputs: slices.Clone(inputs)}
	entries := 0
	for _, input := range inputs {
		entries += input.count
		if compareIDs(input.highest, output.highest) > 0 {
			output.highest = input.highest
		}
		reader := newRunReader(input)
		found, err := reader.next(runs)
		if err != nil {
			return nil, err
		}
		if found {
			m.readers = append(m.readers, reader)
		}
	}
	m.out, err = newRunBuilder(runs, output, entries)
	return m, err
}

// advanceMerge takes a step of the newest merge, which is the smallest. If that completes it, the
// output takes the place of the inputs.
func (w *Writer) advanceMerge(tx Tx, retained Retained) error {
	if len(w.merges) == 0 {
		return nil
	}
	newest := len(w.merges) - 1
	m := w.merges[newest]
	if err := m.step(tx, retained); err != nil || len(m.readers) > 0 {
		return err
	}
	for _, input := range m.inputs {
		if err := input.list(tx.Runs).Delete(footerKey); err != nil {
			return err
		}
		w.garbage = append(w.garbage, input.name())
	}
	first := slices.Index(w.runs, m.inputs[0])
	w.runs = slices.Concat(w.runs[:first], []*run{m.out.run}, w.runs[first+len(m.inputs):])
	w.merges = slices.Delete(w.merges, newest, newest+1)
	return m.out.finish()
}

// step moves a transaction's share of entries to the output, less those that are not retained.
func (m *merge) step(tx Tx, retained Retained) error {
	m.out.resume(tx.Runs)
	for budget := tx.mergeBudget(); budget > 0 && len(m.readers) > 0; budget-- {
		least := m.leastReader()
		reader := m.readers[least]
		if invariant.Enabled {
			reader.run.checkFilterHas(reader.entry)
		}
		if retained.has(reader.entry.seq) {
			if err := m.out.add(reader.entry); err != nil {
				return err
			}
		}
		found, err := reader.next(tx.Runs)
		if err != nil {
			return err
		}
		if !found {
			m.readers = slices.Delete(m.readers, least, least+1)
		}
	}
	return nil
}

// leastReader returns the place of the reader whose entry comes first. Of equal hashes that is the
// later run's, since it has the later lines.
func (m *merge) leastReader() (least int) {
	for i, reader := range m.readers {
		if reader.entry.hash <= m.readers[least].entry.hash {
			least = i
		}
	}
	return least
}
