package store

import (
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/store/idindex"
)

// Screening is what the stored part of the ID index says of some lines' IDs.
type Screening = idindex.Screening

// Screen does most of the work of Reader.MayKnow ahead. It may be called from any goroutine.
func (s *Store) Screen(lines []event.Line) Screening {
	screening := s.ids.Screen(lines)
	if screening.HasFewHits() {
		// After a failure the hits stand, and the job's writer meets the same failure.
		_ = s.View(func(r *Reader) error { return r.confirm(&screening) })
	}
	return screening
}

func (r *Reader) confirm(screening *Screening) error {
	if err := r.begin(); err != nil {
		return err
	}
	return r.ids.Confirm(r.tx.Bucket(idBucket), screening)
}

// IndexedThrough returns the sequence number that the stored part of the ID index reaches up to.
// After Open, NoteID must be given every later line that changed an event.
func (s *Store) IndexedThrough() uint64 { return s.ids.Through() }

// NoteID adds a line that is already in the journal to the ID index. Lines come in rising order.
func (s *Store) NoteID(id []byte, seq uint64) { s.ids.Note(id, seq) }

// PaceMerges has the update do as much upkeep of the ID index as if it had appended the lines that
// NoteID was given.
func (u *Update) PaceMerges(noted int) {
	u.ids.added += noted
	u.addAction(func(*writeTx) error { return nil }) // An update with no action has no transaction.
}

// noteIDs adds the lines of a commit that changed an event to the ID index.
func (u *Update) noteIDs(c *Commit, lines []event.Line) {
	firstSeq := c.FirstSeq()
	u.store.ids.NoteAll(func(note func(id []byte, seq uint64)) {
		for i := range lines {
			if c.Outcomes[i].Changed() {
				note(lines[i].Name(c.State.Version), firstSeq+uint64(i))
				u.ids.added++
			}
		}
	})
}

// IDSeqs visits, latest first, the lines that changed the event with an ID. A few may belong to
// other IDs, so the caller checks each.
//
// The ID index covers the pending updates. So through View, it may name lines that cannot be read yet.
func (r *Reader) IDSeqs(id []byte, visit func(seq uint64) (more bool, err error)) error {
	if err := r.begin(); err != nil {
		return err
	}
	if r.runs == nil {
		r.runs = r.tx.Bucket(idBucket)
	}
	return r.ids.Find(r.runs, r.store.Base().retained(), id, visit)
}

// MayKnow returns false for each line whose ID surely has no lines in IDSeqs, and also returns
// Screening.IsNew. It takes the lines' Screening, or the zero one. It is for the job's writer.
func (r *Reader) MayKnow(lines []event.Line, screening Screening) (known, isNew []bool) {
	screening = r.store.ids.Complete(lines, screening)
	if screening.HasFewHits() {
		_ = r.confirm(&screening) // After a failure the hits stand, and looking them up meets the same failure.
	}
	return screening.Known, screening.IsNew()
}
