package fork

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/upstream"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// A fork judges its source's lines by another spec, so it may refuse changes that the source
// accepted. A replayed commit has the version and the lines of the source's, and both journals
// hold each line's outcome. A review compares those outcomes, for the commits in which the fork
// refused something. Nothing of it is stored: a fork is reviewed again whenever it starts.

// Review is how a fork's replay differs from its source. It is not changed once it is shown.
type Review struct {
	// Losses has one entry for each code, in the order in which the codes first occur.
	Losses []Loss
	// Uncompared counts the refused lines of the replay whose commits the source could not give.
	Uncompared uint64
	// Obstacle is why the source could not give them, if Uncompared is not 0.
	Obstacle error
	// DroppedWindow is whether the source has a window and the fork has none.
	DroppedWindow bool
}

// Loss counts the changes that a source accepted and that its fork refused with one code.
type Loss struct {
	Count uint64
	// Version is that of the commit which has First, the earliest of these refusals.
	Version uint64
	First   store.Refusal
}

// Lost returns how many changes the fork is known to have lost.
func (r *Review) Lost() (count uint64) {
	for _, loss := range r.Losses {
		count += loss.Count
	}
	return count
}

func (r *Review) addLoss(version uint64, refusal store.Refusal) {
	i := slices.IndexFunc(r.Losses, func(l Loss) bool { return l.First.Code == refusal.Code })
	if i < 0 {
		r.Losses = append(r.Losses, Loss{Count: 1, Version: version, First: refusal})
		return
	}
	r.Losses[i].Count++
}

// Warnings says in words what the fork's review found. A job that is no fork has none.
func (f *Status) Warnings() []string {
	switch {
	case f == nil || f.Review == nil && !f.Done:
		return nil
	case f.Review == nil:
		return []string{"the fork is still being compared with job " + f.Job + ", and may have refused changes which that job accepted"}
	}
	var list []string
	if f.Review.DroppedWindow {
		list = append(list, fmt.Sprintf("the fork has no window, so each event is a row, though job %s has one: "+
			"a fork's spec is a whole spec and not a patch, so fork again with every setting that should stay", f.Job))
	}
	for _, loss := range f.Review.Losses {
		list = append(list, fmt.Sprintf("the fork refused %d change(s) that job %s accepted, as %s: %s. "+
			"Its /refused lists them; the first is on line %d of version %d: %s",
			loss.Count, f.Job, loss.First.Code, remedyFor(loss.First.Code), loss.First.Line, loss.Version, loss.First.Detail))
	}
	if f.Review.Uncompared > 0 {
		list = append(list, fmt.Sprintf("the fork refused %d line(s) of its replay that job %s may have accepted: "+
			"look through its /refused, since they cannot be compared (%v)", f.Review.Uncompared, f.Job, f.Review.Obstacle))
	}
	return list
}

func remedyFor(code fault.Code) string {
	switch code {
	case fault.Late:
		return "to keep them, fork again with a longer lateness, such as the source's lateness plus the length of its windows"
	case fault.Future:
		return "to keep them, fork again with a longer max_future or max_jump"
	case fault.UnknownEvent:
		return "it lacked an event to retract, which is harmless if its where left that out; else check its id, and fork again"
	case fault.InvalidEvent:
		return "to keep them, fork again with a spec that can read them"
	default:
		return "to keep them, remove the cause and fork again"
	}
}

// reviewer compares a fork with its source.
type reviewer struct {
	fork   *writer.Writer
	source source
}

// run shows a review, and a better one later if either job was unavailable. It returns when
// there is nothing to wait for, or when the fork stops.
func (r reviewer) run(ctx context.Context, show func(*Review)) {
	for {
		review, err := r.review(ctx)
		if ctx.Err() != nil {
			return
		}
		if review != nil {
			show(review)
		}
		if !isPassing(err) || !r.awaitBoth(ctx) {
			return
		}
	}
}

// isPassing reports whether another review may not meet an error: a job was unavailable, or
// retention deleted what the review was reading of the fork.
func isPassing(err error) bool {
	if err == nil {
		return false
	}
	code := fault.From(err).Code
	return code == fault.Unavailable || code == fault.CursorExpired
}

// awaitBoth waits until neither job is unavailable. It returns false if the fork stops first.
func (r reviewer) awaitBoth(ctx context.Context) bool {
	for {
		connect.Pause(ctx, writer.ReloadPause)
		if ctx.Err() != nil {
			return false
		}
		_, err := r.ask(ctx, upstream.Question{For: upstream.AskSpec})
		if !isPassing(cmp.Or(r.fork.Head().Err, err)) {
			return true
		}
	}
}

func (r reviewer) ask(ctx context.Context, q upstream.Question) (*upstream.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, upstream.Timeout)
	defer cancel()
	answer, err := r.source.ask(ctx, q)
	if err != nil && ctx.Err() != nil {
		return nil, fault.New(fault.Unavailable, "job %s does not answer", r.source.Name)
	}
	return answer, err
}

// review returns no review if the fork cannot be read. If the source cannot, it returns that
// error beside a review of what could be compared.
func (r reviewer) review(ctx context.Context) (*Review, error) {
	review := new(Review)
	if r.fork.Specs().Lineage.EraOf(r.fork.Origin().Through) > 0 {
		return review, nil // The fork started from its source's current events, and refused none.
	}
	theirs, sourceErr := r.sourceSpec(ctx)
	if sourceErr == nil {
		review.DroppedWindow = theirs.Window.Type != spec.NoWindow && r.fork.Specs().InEra(0).Latest().Spec.Window.Type == spec.NoWindow
	}
	for seq := uint64(0); ctx.Err() == nil; {
		own, refusals, err := r.nextRefusals(seq)
		if err != nil {
			return nil, err
		}
		if own == nil || own.State.Version > r.fork.Origin().Through {
			break
		}
		seq = own.State.NextSeq
		obstacle := sourceErr
		if obstacle == nil {
			obstacle = r.compare(ctx, review, own, refusals)
		}
		if obstacle == nil {
			continue
		}
		review.Uncompared += uint64(len(refusals))
		review.Obstacle = obstacle
		// Retention takes the source's oldest commits first, so later ones may still be there.
		if fault.From(obstacle).Code != fault.CursorExpired {
			sourceErr = obstacle
		}
	}
	return review, sourceErr
}

func (r reviewer) sourceSpec(ctx context.Context) (*spec.Spec, error) {
	answer, err := r.ask(ctx, upstream.Question{For: upstream.AskSpec, Through: r.fork.Origin().Through})
	if err == nil {
		return r.source.parseSpec(answer.Spec)
	}
	if fault.From(err).Code == fault.UnknownJob {
		return nil, errors.New("the source has been deleted")
	}
	return nil, err
}

// nextRefusals returns the fork's first commit that refused a line from a sequence
// number on, with all its refusals. The commit is nil if there is none.
func (r reviewer) nextRefusals(seq uint64) (commit *store.Commit, refusals []store.Refusal, err error) {
	durable := r.fork.Head()
	if durable.Err != nil {
		return nil, nil, durable.Err
	}
	err = r.fork.View(func(j *journal.Reader) error {
		first, err := j.Store.Refusals(max(seq, durable.FloorSeq), durable.NextSeq, 1)
		if err != nil || len(first) == 0 {
			return err
		}
		line, err := j.Store.Line(first[0].Seq)
		if err != nil {
			return err
		}
		// A line that was carried over keeps the version that it was first sent in, so its commit may be a later one.
		err = j.Store.Commits(max(line.Version, durable.Floor+1), func(c *store.Commit) (bool, error) {
			commit = c
			return c.State.NextSeq <= line.Seq, nil
		})
		if err != nil {
			return err
		}
		refusals, err = j.Store.Refusals(commit.FirstSeq(), commit.State.NextSeq, len(commit.Outcomes))
		return err
	})
	return commit, refusals, err
}

// compare adds to a review those refusals of one commit that the source accepted.
func (r reviewer) compare(ctx context.Context, review *Review, own *store.Commit, refusals []store.Refusal) error {
	theirs, err := r.sourceOutcomes(ctx, own)
	if err != nil {
		return err
	}
	for _, refusal := range refusals {
		if theirs[refusal.Seq-own.FirstSeq()].Counted().Changed() {
			review.addLoss(own.State.Version, refusal)
		}
	}
	return nil
}

// sourceOutcomes returns what the source made of each line of one of the fork's commits.
func (r reviewer) sourceOutcomes(ctx context.Context, own *store.Commit) ([]engine.Outcome, error) {
	version := own.State.Version
	if version == r.fork.Origin().Floor {
		// This commit carries over the events that were active in the source.
		return slices.Repeat([]engine.Outcome{engine.Inserted}, len(own.Outcomes)), nil
	}
	answer, err := r.ask(ctx, upstream.Question{For: upstream.AskCommands, After: version - 1, Through: version})
	if err != nil && fault.From(err).Code == fault.CursorExpired {
		return nil, fault.New(fault.CursorExpired, "retention has deleted the source's commits")
	}
	if err != nil {
		return nil, err
	}
	theirs := answer.Commands[0].Outcomes
	if len(theirs) != len(own.Outcomes) {
		return nil, fmt.Errorf("version %d of the source has other lines", version)
	}
	return theirs, nil
}
