package read

import (
	"context"
	"fmt"
	"iter"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/stamp"
	"github.com/errata-stream/errata/internal/store"
)

// These limit one read of the changelog.
const (
	maxReadCommits = 1024
	maxReadBytes   = 128 << 10
)

// Position is a place in the changelog.
type Position = store.Position

// After returns the position that follows a version.
func After(version uint64) Position { return Position{Version: version + 1} }

// Entry is a commit's changes, or a run of them.
type Entry struct {
	Version   uint64
	Watermark int64
	Stamp     stamp.Stamp
	Changes   []row.Change
	// RowsExpiredThrough is the time by which the rows end that retention has deleted. No change tells of those.
	RowsExpiredThrough int64
	// Ends is whether the commit has no more changes after these.
	Ends bool
}

// Floor returns the last version that retention has taken from the changelog.
func (r *Reader) Floor() uint64 { return r.job.Head().Floor }

// Watch returns the latest version, and a channel that closes when there may be news: a later
// version, or that the job is out of service.
func (r *Reader) Watch() (version uint64, news <-chan struct{}, err error) {
	head := r.job.Head()
	return head.Version, head.Superseded(), head.Err
}

// CheckUnbroken refuses to go on after a version whose rows a migration or an erasure has since replaced.
func (r *Reader) CheckUnbroken(after uint64) error {
	lineage := r.Lineage()
	reset := lineage.LastReset()
	if after >= reset {
		return nil
	}
	what := "migrated"
	if reset == lineage.LastErasure() {
		what = "erased from"
	}
	return fault.New(fault.CursorExpired, "the job was %s at version %d: start again from a snapshot", what, reset)
}

// Changelog reads some entries, from the position after a version or from one that it has
// returned. It returns none only at the end.
func (r *Reader) Changelog(from Position) (entries []Entry, next Position, err error) {
	if err := r.CheckUnbroken(from.Version - 1); err != nil {
		return nil, from, err
	}
	return r.storedChanges(from)
}

// storedChanges is Changelog, whatever migrations and erasures came later.
func (r *Reader) storedChanges(from Position) (entries []Entry, next Position, err error) {
	return r.changesThrough(from, r.job.Head().Version)
}

// changesThrough is storedChanges up to a version that exists.
func (r *Reader) changesThrough(from Position, through uint64) (entries []Entry, next Position, err error) {
	next = from
	through = min(through, from.Version+maxReadCommits-1)
	err = r.job.View(func(j *journal.Reader) error {
		if from.Version > through {
			return nil
		}
		parts, complete, err := j.Store.Parts(from, through, maxReadBytes)
		if err != nil {
			return err
		}
		decoder := entryDecoder{store: j.Store, parts: parts, complete: complete, next: from}
		return j.Store.Commits(from.Version, func(c *store.Commit) (bool, error) {
			entry, err := decoder.entryOf(c)
			if err != nil {
				return false, err
			}
			entries = append(entries, entry)
			next = decoder.next
			return entry.Ends && entry.Version < through, nil
		})
	})
	return entries, next, err
}

// entryDecoder deals stored parts of the changelog out to their commits.
type entryDecoder struct {
	store *store.Reader
	parts []store.Part
	// complete is whether the parts reach the last version that is wanted.
	complete bool
	next     Position
}

// entryOf decodes the parts that belong to the next commit.
func (d *entryDecoder) entryOf(c *store.Commit) (Entry, error) {
	entry := Entry{Version: c.State.Version, Watermark: c.State.Watermark, Stamp: c.Stamp(), RowsExpiredThrough: c.State.RowsExpiredThrough}
	entry.Changes = make([]row.Change, 0, d.expectedChanges(c))
	first := d.next.Index
	for len(d.parts) > 0 && d.parts[0].Position == d.next {
		var err error
		entry.Changes, err = d.store.AppendChanges(entry.Changes, d.parts[0])
		if err != nil {
			return entry, err
		}
		d.next.Index = first + len(entry.Changes)
		d.parts = d.parts[1:]
	}
	entry.Ends = d.next.Index == c.Changes
	if entry.Ends {
		d.next = After(entry.Version)
	} else if d.complete || len(d.parts) > 0 {
		return entry, fmt.Errorf("%w: changes of version %d are missing", store.ErrDamaged, entry.Version)
	}
	return entry, nil
}

// expectedChanges estimates how many of a commit's changes are in the next parts.
func (d *entryDecoder) expectedChanges(c *store.Commit) int {
	n := 0
	for n < len(d.parts) && d.parts[n].Version == c.State.Version {
		n++
	}
	if n == 0 {
		return 0
	}
	left := c.Changes - d.parts[0].Index
	if n == 1 { // A lone part is the commit's last, or has one huge change.
		return min(left, maxReadBytes/64)
	}
	beforeLast := d.parts[n-1].Index - d.parts[0].Index
	return min(left, beforeLast*(n+1)/(n-1))
}

// Commit is all the changes of one version.
type Commit struct {
	Entry
	// Snapshot means that the changes are all the emitted rows of the version, as inserts.
	Snapshot bool
	// Rest yields the changes of a snapshot that are not in Changes, some at a time. It is nil if there are none.
	Rest iter.Seq2[[]row.Change, error]
}

// Pages yields all the commit's changes, some at a time. It stops after an error.
func (c *Commit) Pages(yield func([]row.Change, error) bool) {
	if yield(c.Changes, nil) && c.Rest != nil {
		c.Rest(yield)
	}
}

// Load reads all the commit's changes into Changes.
func (c *Commit) Load() error {
	if c.Rest == nil {
		return nil
	}
	var all []row.Change
	for changes, err := range c.Pages {
		if err != nil {
			return err
		}
		all = append(all, changes...)
	}
	c.Changes = all
	c.Rest = nil
	return nil
}

// commitsAfter is Readers.CommitsAfter, once there is such a commit.
func (r *Reader) commitsAfter(ctx context.Context, version uint64, joinedLate bool) ([]Commit, error) {
	if r.CheckUnbroken(version) != nil {
		return r.SnapshotAt(ctx, nil)
	}
	if version > 0 {
		return r.WholeCommits(version)
	}
	// A checkpoint that is in flight may not have seen the consumer's pin.
	if err := r.job.Sync(ctx); err != nil {
		return nil, err
	}
	if !joinedLate {
		commits, err := r.WholeCommits(0)
		if err == nil || fault.From(err).Code != fault.CursorExpired {
			return commits, err
		}
	}
	return r.SnapshotAt(ctx, new(max(r.Floor(), r.Lineage().FirstVersion(r.job.Number))))
}

func (r *Reader) awaitCommitAfter(ctx context.Context, version uint64) error {
	for {
		latest, news, err := r.Watch()
		if err != nil || latest > version {
			return err
		}
		if latest < version {
			return fault.New(fault.CursorExpired, "job %s is at version %d, and %d was already taken from it: "+
				"it was restored from an older copy", r.job.Name(), latest, version)
		}
		select {
		case <-news:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// WholeCommits reads at least one commit after a version that is not the latest, as it is stored now.
func (r *Reader) WholeCommits(version uint64) ([]Commit, error) {
	entries, next, err := r.storedChanges(After(version))
	if err != nil {
		return nil, err
	}
	first := &entries[0]
	for !first.Ends {
		var rest []Entry
		rest, next, err = r.storedChanges(next)
		if err != nil {
			return nil, err
		}
		first.Changes = append(first.Changes, rest[0].Changes...)
		first.Ends = rest[0].Ends
	}
	var commits []Commit
	for _, entry := range entries {
		if entry.Ends { // The next read starts with a commit that does not end here.
			commits = append(commits, Commit{Entry: entry})
		}
	}
	return commits, nil
}

// SnapshotAt returns, as one commit, the emitted rows of a version of the era, or of the latest one for nil.
// They can be read until ctx ends.
func (r *Reader) SnapshotAt(ctx context.Context, version *uint64) ([]Commit, error) {
	emitted := row.All
	emitted.MinPhase = r.job.Spec().Emit
	listing, err := r.Results(ctx, emitted, version)
	if err != nil {
		return nil, err
	}
	entry := Entry{Version: listing.Version, Watermark: listing.Watermark, Stamp: stamp.None, RowsExpiredThrough: instant.None, Ends: true}
	inserts := func(yield func([]row.Change, error) bool) {
		for rows, err := range listing.All(ctx) {
			changes := make([]row.Change, len(rows))
			for i, found := range rows {
				changes[i] = row.Change{Identity: found.Identity, After: found.Image}
			}
			if !yield(changes, err) {
				return
			}
		}
	}
	return []Commit{{Entry: entry, Snapshot: true, Rest: inserts}}, nil
}

// Fingerprint returns a text that tells a version from the same one of a job that was restored from an older
// copy and has gone on from there. It is "" if the version's commit is not on disk.
func (r *Reader) Fingerprint(version uint64) (text string, _ error) {
	err := r.job.View(func(j *journal.Reader) error {
		if version <= j.Store.Base().State.Version {
			return nil
		}
		c, err := j.Store.Commit(version)
		if err == nil {
			text = fmt.Sprintf("%d-%d", c.Now, c.State.NextSeq)
		}
		return err
	})
	return text, err
}

// HasCommitsAfter reports whether a version is one of the job's, and all later commits are still on disk.
func (r *Reader) HasCommitsAfter(version uint64) (has bool, _ error) {
	err := r.job.View(func(j *journal.Reader) error {
		has = j.Store.Base().State.Version <= version && version <= r.job.Head().Version
		return nil
	})
	return has, err
}
