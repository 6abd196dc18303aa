package connect

import (
	"cmp"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/writer"
)

// Intake takes the commits of one call of Source.Read into the job, in order. It does not wait for the disk
// unless it is asked to, so the source can read on meanwhile. It is for one goroutine.
type Intake struct {
	Job      *writer.Writer
	Settings *writer.Settings
	// Input is the input's number under Settings, and Start is its durable state at the call.
	Input int
	Start engine.InputState
	// Resumption is nil unless an operator has just asked the source to go on.
	Resumption *Resumption

	feed *Feed
	// cursor is the input's once all that is queued has been committed.
	cursor uint64
	queued []queuedWrite
	// err is the first failure of a write. The writes after it fail too, since their cursors do not match.
	err error
}

type queuedWrite struct {
	writer.Pending
	lines int
}

// Resumption is an operator's order to go on after a gap.
type Resumption struct {
	// SkipsGap is whether the source is to do without what is missing.
	SkipsGap   bool
	By, Reason string
}

// SkipsGap reports whether the source is to go on with what it finds, in spite of any gap.
func (in *Intake) SkipsGap() bool { return in.Resumption != nil && in.Resumption.SkipsGap }

// Commit queues a command of the kind Follow. One that has a Source is given the next cursor, and any other has its own.
func (in *Intake) Commit(w *writer.Write) {
	w.IfCursor = &writer.Cursor{Input: in.Input, Position: in.cursor}
	w.Under = in.Settings
	if w.Source != nil {
		w.Cursor = in.cursor + 1
	}
	in.cursor = w.Cursor
	lines := len(w.Lines)
	in.queued = append(in.queued, queuedWrite{in.Job.Enqueue(w), lines})
}

// Await waits until no more than so many writes are on their way to the disk. It returns how many are, and the first failure.
func (in *Intake) Await(limit int) (queued int, _ error) {
	for len(in.queued) > limit || len(in.queued) > 0 && in.queued[0].IsDone() {
		oldest := in.queued[0]
		in.queued = in.queued[1:]
		err := oldest.Wait()
		if in.err == nil {
			in.feed.noteWrite(oldest.lines, err)
		}
		in.err = cmp.Or(in.err, err)
	}
	return len(in.queued), in.err
}

// Flush waits until all writes are durable, and returns the first failure.
func (in *Intake) Flush() error {
	_, err := in.Await(0)
	return err
}

// Refuse treats so many lines that could not be read as a write that has failed, and returns the first failure.
func (in *Intake) Refuse(lines int, why error) error {
	if in.Flush() == nil {
		in.feed.noteWrite(lines, why)
		in.err = why
	}
	return in.err
}

// Durable returns the input's state as it is on disk now. It is for any goroutine.
func (in *Intake) Durable() engine.InputState {
	head, settings := in.Job.Snapshot()
	if head.Err != nil || !in.Settings.ReadsAs(settings.Specs) {
		return in.Start
	}
	return head.Input(in.Input)
}

// MaxLines returns how many lines one commit may have.
func (in *Intake) MaxLines() int { return in.feed.size.lines }

// IsFailing reports whether the source's last failure has not ended.
func (in *Intake) IsFailing() bool { return in.feed.control.health().IsFailing() }

// NoteHealthy says that the source works, though it has nothing to commit.
func (in *Intake) NoteHealthy() { in.feed.control.noteHealthy() }

// NoteConnected says that the source has been reached, and that any Resumption has been carried out.
func (in *Intake) NoteConnected() {
	in.feed.resumption.CompareAndSwap(in.Resumption, nil)
	in.Resumption = nil
	in.feed.isConnected.Store(true)
}

// NoteIdle says which partitions hold the watermark back no longer. The list must not change afterwards.
func (in *Intake) NoteIdle(partitions []bool) { in.feed.idle.Store(&partitions) }

// commitSize is how many lines a commit of a source may have. It shrinks when the job refuses one for
// its size, and grows again while the job takes them.
type commitSize struct {
	lines int
	// fitted counts the commits of that size since it last changed.
	fitted int
}

// maxCommitLines is the size of the largest transaction upstream that is sure to be one commit.
const maxCommitLines = 250_000

func (s *commitSize) shrink(refusedLines int) { *s = commitSize{lines: max(refusedLines/2, 1)} }

func (s *commitSize) noteFitted() {
	const commitsPerStep = 64
	s.fitted++
	if s.fitted == commitsPerStep {
		*s = commitSize{lines: min(2*s.lines, maxCommitLines)}
	}
}
