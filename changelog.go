package errata

import (
	"cmp"
	"context"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/narrow"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/rowview"
	"github.com/errata-stream/errata/internal/spec"
)

// Commit is all that one version changed, or a snapshot.
type Commit struct {
	// Position is where to resume after this commit, such as "7@c41f09e2".
	Position string `json:"position"`
	Version  uint64 `json:"version"`
	// Watermark is the job's after the commit, or nil if it had none.
	Watermark *time.Time `json:"watermark"`
	Stamp
	// Changes has the deletes first, and then the inserts and updates, each in the order of rows.
	Changes []Change `json:"changes"`
	// Snapshot says that Changes inserts all the rows of this version.
	Snapshot bool `json:"snapshot,omitempty"`
}

// ChangelogOptions adjusts [Job.Changelog]. The zero value gives every commit so far.
type ChangelogOptions struct {
	// After is a position, or a bare version, to start after. Only a position notices a job
	// that was deleted and made again. If the changelog cannot go on from there, as after a
	// migration or an erasure, the error has [CodeCursorExpired]: start again with a Snapshot.
	After string
	// Snapshot starts with the current rows, if After is empty.
	Snapshot bool
	// Key keeps only the changes whose key starts with these parts. Every commit still comes.
	Key []string
	// Follow waits for new commits, until the context ends or the job stops. Without it, the
	// last commit is the one that was the latest when the loop began.
	Follow bool
}

// Changelog ranges over the job's commits, each whole, once and in order. They are read from
// storage at the caller's pace, so a slow caller holds up no write. If there is an error, it
// comes last, with a zero commit.
func (j *Job) Changelog(ctx context.Context, options ChangelogOptions) iter.Seq2[Commit, error] {
	return sequence(ctx, j.db, func(ctx context.Context, visit func(Commit) bool) error {
		log := changelog{j.db, j.job, j.scope}
		prefix, err := log.KeyPrefix(options.Key)
		if err != nil {
			return err
		}
		if !options.Snapshot || options.After != "" {
			after, err := log.ParsePosition("after", cmp.Or(options.After, "0"))
			if err != nil {
				return err
			}
			return log.visitCommits(ctx, after, prefix, options.Follow, visit)
		}
		snapshot, err := log.snapshotCommit(ctx, prefix)
		if err != nil {
			return err
		}
		if !visit(snapshot) || !options.Follow {
			return nil
		}
		return log.visitCommits(ctx, snapshot.Version, prefix, true, visit)
	})
}

// changelog is the changelog of one job. It implements [bridge.Changelog], which describes its
// exported methods.
type changelog struct {
	db    *DB
	job   *job.Job
	scope narrow.Scope
}

func (c changelog) Shared() bridge.Changelog { return changelog{c.db, c.job, c.scope.OfAnyKey()} }

func (c changelog) Position(version uint64) string { return c.job.EventID(version) }

func (c changelog) KeyPrefix(parts []string) (row.Key, error) {
	return keyPrefix(c.job.Spec(), c.scope, parts)
}

func (c changelog) Watch() (uint64, <-chan struct{}, error) { return c.job.Reader().Watch() }

func (c changelog) Subscribe() *bridge.Subscription { return c.job.Readers().Audience.Subscribe() }

func (c changelog) Read(at bridge.Offset) ([]bridge.Entry, bridge.Offset, error) {
	var next bridge.Offset
	entries, err := untilUnchanged(func() (entries []bridge.Entry, err error) {
		entries, next, err = c.scope.Changelog(c.job.Reader(), at)
		return entries, err
	})
	return entries, next, err
}

func (c changelog) Snapshot(ctx context.Context, prefix row.Key) (*bridge.Rows, error) {
	return readRows(ctx, c.job, rowRequest{view: func(s *spec.Spec) (*rowview.View, error) {
		if err := c.scope.Check(s); err != nil {
			return nil, err
		}
		emitted := row.All
		emitted.Key = prefix
		emitted.MinPhase = s.Emit
		return rowview.New(s, emitted, rowview.Options{})
	}})
}

func (c changelog) CheckUnbroken(after uint64) error {
	if c.scope.IsNarrow() { // A stream outlasts the check of its request, and the jobs above this one may be migrated.
		now, err := c.db.bindingOf(context.Background(), c.job)
		if err := cmp.Or(err, c.scope.CheckBinding(now)); err != nil {
			return err
		}
	}
	return c.scope.CheckUnbroken(c.job.Reader(), after)
}

func (c changelog) ParsePosition(field, text string) (uint64, error) {
	number, incarnation, hasIncarnation := strings.Cut(text, "@")
	version, err := strconv.ParseUint(number, 10, 64)
	if err != nil {
		return 0, badArgument(field, `%s is not a version, or a position such as "7@c41f09e2"`, fault.Quote(text))
	}
	latest, _, err := c.Watch()
	if err != nil {
		return 0, err
	}
	expired := func(format string, args ...any) error {
		return fault.InField(fault.CursorExpired, field, format+": start again from a snapshot", args...)
	}
	floor := c.job.Reader().Floor()
	switch {
	case hasIncarnation && incarnation != c.job.Incarnation():
		return 0, expired("%s is of another job, or of one since deleted", fault.Quote(text))
	case version < floor:
		return 0, expired("retention has deleted the changes up to version %d", floor)
	case version > latest:
		return 0, expired("version %d is past the latest, %d", version, latest)
	}
	return version, c.CheckUnbroken(version)
}

// snapshotCommit returns the current rows under a key prefix as one commit of inserts.
func (c changelog) snapshotCommit(ctx context.Context, prefix row.Key) (Commit, error) {
	rows, err := c.Snapshot(ctx, prefix)
	if err != nil {
		return Commit{}, err
	}
	commit := Commit{
		Position: rows.Position, Version: rows.Version, Watermark: optionalTime(rows.Watermark),
		Changes: []Change{}, Snapshot: true,
	}
	err = visitRows(ctx, rows, func(r *row.Row) bool {
		insert := row.Change{Identity: r.Identity, After: r.Image}
		commit.Changes = append(commit.Changes, newChange(rows.Version, &insert))
		return true
	})
	return commit, err
}

// visitCommits visits the commits after a version until visit returns false. Unless it is to
// follow the job, it ends at the version that is the latest now.
func (c changelog) visitCommits(ctx context.Context, after uint64, prefix row.Key, follow bool, visit func(Commit) bool) error {
	last, _, err := c.Watch()
	if err != nil {
		return err
	}
	subscription := c.Subscribe()
	defer subscription.Close()
	subscription.Delivered(after)

	changes := []Change{} // It collects a commit, which can span several entries.
	at := bridge.After(after)
	for follow || at.Version <= last {
		if err := c.awaitVersion(ctx, at.Version); err != nil {
			return err
		}
		entries, next, err := c.Read(at)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			changes = appendChanges(changes, &entry, prefix)
			if !entry.Ends {
				continue
			}
			commit := Commit{
				Position: c.Position(entry.Version), Version: entry.Version, Watermark: optionalTime(entry.Watermark),
				Stamp: newStamp(entry.Stamp), Changes: changes,
			}
			if !visit(commit) || !follow && entry.Version == last {
				return nil
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			subscription.Delivered(entry.Version)
			changes = []Change{}
		}
		at = next
	}
	return nil
}

// appendChanges appends those of an entry's changes whose key has a prefix.
func appendChanges(changes []Change, entry *bridge.Entry, prefix row.Key) []Change {
	for i := range entry.Changes {
		if entry.Changes[i].Key.HasPrefix(prefix) {
			changes = append(changes, newChange(entry.Version, &entry.Changes[i]))
		}
	}
	return changes
}

// awaitVersion waits until the job has a version.
func (c changelog) awaitVersion(ctx context.Context, version uint64) error {
	for ctx.Err() == nil {
		latest, news, err := c.Watch()
		if err != nil || latest >= version {
			return err
		}
		select {
		case <-news:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
