package store

import (
	"cmp"
	"slices"
	"sort"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/store/kv"
)

// Where windows overlap, an event is a cause of many changes. So a commit may store one list of IDs,
// of which each change has a range. The list is in pieces of about a block. A piece is an entry of the
// cause table, under the version and the index of its last ID.

// sharedCauses is the list of one commit.
type sharedCauses struct {
	ids []string
	// stretches are in the order of the engine's list.
	stretches []stretch
}

// stretch is the IDs of some changes whose ranges overlap.
type stretch struct {
	ids []string
	// from is its place in the engine's list, and start its place in the stored one.
	from, start int
}

// stretchOf returns the stretch of a change that has causes.
func (s *sharedCauses) stretchOf(c *row.Change) *stretch {
	after := sort.Search(len(s.stretches), func(i int) bool { return s.stretches[i].from > c.CauseAt })
	return &s.stretches[after-1]
}

// startOf returns the index of a change's first ID.
func (s *sharedCauses) startOf(c *row.Change) int {
	own := s.stretchOf(c)
	return own.start + c.CauseAt - own.from
}

// shareCauses returns the list for some changes, or nil if that would save little. It has only the IDs
// that they use, in the order of their first use, so it does not depend on what else the engine listed.
func shareCauses(changes []row.Change) *sharedCauses {
	const minSavedIDs, unplaced = 64, -1
	var caused []*row.Change
	uses := 0
	for i := range changes {
		if n := len(changes[i].Cause); n > 0 {
			caused = append(caused, &changes[i])
			uses += n
		}
	}
	shared := new(sharedCauses)
	end, total := 0, 0
	for _, c := range slices.SortedFunc(slices.Values(caused), func(a, b *row.Change) int { return cmp.Compare(a.CauseAt, b.CauseAt) }) {
		if c.CauseAt >= end {
			shared.stretches = append(shared.stretches, stretch{from: c.CauseAt, start: unplaced})
			end = c.CauseAt
		}
		last := &shared.stretches[len(shared.stretches)-1]
		added := c.Cause[min(end-c.CauseAt, len(c.Cause)):]
		last.ids = append(last.ids, added...)
		end += len(added)
		total += len(added)
	}
	if uses <= 2*total+minSavedIDs {
		return nil
	}
	shared.ids = make([]string, 0, total)
	for _, c := range caused {
		if own := shared.stretchOf(c); own.start == unplaced {
			own.start = len(shared.ids)
			shared.ids = append(shared.ids, own.ids...)
		}
	}
	return shared
}

func (e *encoder) encodeCauses(version uint64, shared *sharedCauses) error {
	e.value = e.value[:0]
	for i := 0; shared != nil && i < len(shared.ids); i++ {
		e.value = codec.AppendBytes(e.value, shared.ids[i])
		if len(e.value) < blockBytes && i+1 < len(shared.ids) {
			continue
		}
		if err := e.add(causeTable, Position{version, i}.key(), e.value); err != nil {
			return err
		}
		e.value = e.value[:0]
	}
	return nil
}

// causePiece is a piece of a commit's list.
type causePiece struct {
	version uint64
	first   int
	ids     []string
}

// causeCache is the IDs that a reader has read last, which the next change is likely to need too.
type causeCache struct {
	causePiece
	// pieces are those that it has decoded, by their last IDs.
	pieces map[Position]*causePiece
}

// causes returns a range of a version's list.
func (r *Reader) causes(version uint64, first, count int) ([]string, error) {
	recent := &r.recentCauses
	if recent.version != version || first < recent.first || first > recent.first+len(recent.ids) {
		recent.causePiece = causePiece{version: version, first: first}
	}
	for next := recent.first + len(recent.ids); next < first+count; next = recent.first + len(recent.ids) {
		piece, err := r.causePiece(version, next)
		if err != nil {
			return nil, err
		}
		if len(recent.ids) == 0 {
			recent.causePiece = *piece
		} else {
			recent.ids = append(recent.ids, piece.ids[next-piece.first:]...)
		}
	}
	return slices.Clip(recent.ids[first-recent.first:][:count]), nil
}

// causePiece returns the piece that has an index of a version's list.
func (r *Reader) causePiece(version uint64, index int) (piece *causePiece, _ error) {
	cache := &r.recentCauses
	err := r.scan(causeTable, Position{version, index}.key(), func(key, value []byte) (bool, error) {
		own, last := codec.KeyPair(key)
		piece = cache.pieces[Position{own, int(last)}]
		if piece != nil {
			return false, nil
		}
		piece = &causePiece{version: own}
		d := codec.NewDecoder(value)
		for d.More() {
			piece.ids = append(piece.ids, d.Text())
		}
		piece.ids = slices.Clip(piece.ids)
		piece.first = int(last) + 1 - len(piece.ids)
		if cache.pieces == nil {
			cache.pieces = map[Position]*causePiece{}
		}
		cache.pieces[Position{own, int(last)}] = piece
		return false, d.Err()
	})
	if err == nil && (piece == nil || piece.version != version || piece.first > index) {
		return nil, kv.Damaged("causes of version %d are missing", version)
	}
	return piece, err
}
