package read

import (
	"iter"
	"slices"

	"github.com/errata-stream/errata/internal/row"
)

// The changelog is read only forwards. It is listed newest first in stretches that double in length, so that the latest
// few changes cost little, and all of them no more than twice what they do forwards.

// stretches yields the first and the last number of each stretch from high down to low.
func stretches(low, high uint64) iter.Seq2[uint64, uint64] {
	const maxLength = 1 << 16
	return func(yield func(uint64, uint64) bool) {
		length := uint64(1)
		for end := high + 1; end > low; length = min(2*length, maxLength) {
			start := end - min(length, end-low)
			if !yield(start, end-1) {
				return
			}
			end = start
		}
	}
}

// NewestChanges yields the emitted changes to the rows of a key prefix that lie within a span, of the versions from
// last down to first. Those of one version are in their own order. It stops after an error.
func (r *Reader) NewestChanges(key row.Key, span row.Span, first, last uint64) iter.Seq2[VersionedChange, error] {
	return func(yield func(VersionedChange, error) bool) {
		earliest, latest, err := r.versionsOf(span)
		if err != nil {
			yield(VersionedChange{}, err)
			return
		}
		for from, through := range stretches(max(first, earliest), min(last, latest)) {
			versions := []uint64{from}
			if from < through {
				versions, err = versionsIn(r.rowChanges(key, span, Position{Version: from}, through))
			}
			if err != nil {
				yield(VersionedChange{}, err)
				return
			}
			for _, version := range slices.Backward(versions) {
				for c, err := range r.rowChanges(key, span, Position{Version: version}, version) {
					if !yield(c.detached(), err) || err != nil {
						return
					}
				}
			}
		}
	}
}

// versionsIn returns the versions of some changes, each once.
func versionsIn(changes iter.Seq2[VersionedChange, error]) (versions []uint64, _ error) {
	for c, err := range changes {
		if err != nil {
			return nil, err
		}
		if len(versions) == 0 || versions[len(versions)-1] != c.Version {
			versions = append(versions, c.Version)
		}
	}
	return versions, nil
}
