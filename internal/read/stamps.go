package read

import (
	"errors"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/stamp"
	"github.com/errata-stream/errata/internal/store"
)

// stamps reads the stamps of the versions in a list, of which neighbours are often the same.
type stamps struct {
	store *store.Reader
	// floor is the last version that has expired, though it may still be on disk.
	floor uint64
	// last is the stamp of lastVersion, unless that is 0.
	last        stamp.Stamp
	lastVersion uint64
}

func (s *stamps) of(version uint64) (stamp.Stamp, error) {
	if version <= s.floor {
		return stamp.None, nil
	}
	if version == s.lastVersion {
		return s.last, nil
	}
	c, err := s.store.Commit(version)
	if errors.Is(err, store.ErrTrimmed) {
		return stamp.None, nil
	}
	if err != nil {
		return stamp.None, err
	}
	s.last = c.Stamp()
	s.lastVersion = version
	return s.last, nil
}

// VersionAt returns the last version that was committed by a time, or 0 if the first came later.
func (r *Reader) VersionAt(time int64) (version uint64, _ error) {
	head := r.job.Head()
	if head.Err != nil {
		return 0, head.Err
	}
	var found stamp.Stamp
	err := r.job.View(func(j *journal.Reader) error {
		stamps := stamps{store: j.Store, floor: head.Floor}
		firstLater, err := firstVersion(&head.State, func(version uint64) (bool, error) {
			s, err := stamps.of(version)
			return s.At > time, err
		})
		if err != nil {
			return err
		}
		version = firstLater - 1
		found, err = stamps.of(version)
		return err
	})
	switch {
	case err != nil:
		return 0, err
	case version == 0 || found.At != instant.None:
		return version, nil
	case version == head.Floor:
		return 0, fault.InField(fault.CursorExpired, "as_of_time", "retention has deleted the commits up to version %d, "+
			"and no later one was made by %s", version, instant.Format(time))
	}
	return 0, fault.InField(fault.CursorExpired, "as_of_time", "the times of the commits up to version %d are not known, "+
		"since the job was imported or forked without them: use as_of", version)
}
