package store

import (
	"bytes"
	"cmp"
	"math"
	"slices"
)

// frozenIDs is a recent part on its way to being a run. That may take several
// transactions, so that no small write waits for all of it.
type frozenIDs struct {
	*recentIDs
	toSeq uint64
	// The rest belongs to the transaction that is being written out.
	out    *runWriter // once begun
	stored int        // buckets
	then   []func(*writeTx) error
}

// storeSteps returns how many entries a transaction stores. A large batch takes them all.
func storeSteps(w *writeTx) int {
	const fewest, forEachAdded = 1 << 13, 32
	if w.update.storeAll {
		return math.MaxInt
	}
	return max(fewest, forEachAdded*w.update.addedIDs)
}

// freeze has the recent part stored as a run that reaches up to a sequence number.
func (u *Update) freeze(toSeq uint64) {
	s := u.store
	if s.ids.recent.count == 0 {
		return
	}
	part := &frozenIDs{recentIDs: s.ids.recent, toSeq: toSeq}
	u.frozen = append(u.frozen, part)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ids.recent = &recentIDs{expected: part.count}
	s.frozen = append(s.frozen, part)
}

// onceStored runs a step in the transaction that completes the runs up to a sequence number.
func (x *idIndex) onceStored(w *writeTx, toSeq uint64, step func(*writeTx) error) error {
	if err := x.storeFrozen(w, storeSteps(w)); err != nil {
		return err
	}
	for _, part := range slices.Backward(x.frozen) {
		if part.toSeq <= toSeq {
			part.then = append(part.then, step)
			return nil
		}
	}
	return step(w)
}

func (x *idIndex) storeFrozen(w *writeTx, entries int) error {
	for len(x.frozen) > 0 && entries > 0 {
		part := x.frozen[0]
		if err := x.resume(w, part); err != nil {
			return err
		}
		var sorted []idEntry
		for ; part.stored < len(part.buckets); part.stored++ {
			if entries <= 0 {
				return nil
			}
			sorted = sortBucket(sorted, part.buckets[part.stored])
			for _, e := range sorted {
				if err := part.out.add(e); err != nil {
					return err
				}
			}
			entries -= len(sorted)
		}
		if err := x.complete(w, part); err != nil {
			return err
		}
	}
	return nil
}

// resume readies a part's run for this transaction.
func (x *idIndex) resume(w *writeTx, part *frozenIDs) (err error) {
	if part.out != nil {
		part.out.out = part.out.shelf(&w.Reader)
		return nil
	}
	name := (&idRun{fromSeq: x.through(), toSeq: part.toSeq}).name()
	if at := slices.IndexFunc(x.litter, func(other []byte) bool { return bytes.Equal(other, name) }); at >= 0 { // an earlier attempt
		x.litter = slices.Delete(x.litter, at, at+1)
		if err := w.bucket(idBucket).DeleteBucket(name); err != nil {
			return err
		}
	}
	part.out, err = newRunWriter(w, x.through(), part.toSeq, part.count)
	return err
}

func (x *idIndex) complete(w *writeTx, part *frozenIDs) error {
	part.out.highest = part.highest
	x.runs, x.frozen = append(x.runs, part.out.idRun), slices.Clone(x.frozen[1:])
	err := cmp.Or(part.out.finish(), w.shelf(metaBucket).put([]byte(indexedKey), appendUint(nil, part.toSeq), false))
	for i := 0; i < len(part.then) && err == nil; i++ {
		err = part.then[i](w)
	}
	return err
}
