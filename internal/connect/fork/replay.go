package fork

import (
	"context"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/upstream"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/writer"
)

// replay sends a fork the commands of its source that it lacks.
func replay(ctx context.Context, job *writer.Writer, from source) error {
	answer, err := from.ask(ctx, upstream.Question{For: upstream.AskSpec, Through: job.Origin().Through})
	if err != nil {
		return err
	}
	theirs, err := from.parseSpec(answer.Spec)
	if err != nil {
		return err
	}
	inputs, err := matchInputs(theirs, job.Spec())
	if err != nil {
		return err
	}
	// After a failed commit, the job's version is known only once it has been loaded again.
	if err := job.Sync(ctx); err != nil {
		return err
	}
	for job.CheckReplayed() != nil && ctx.Err() == nil {
		commands, err := nextCommands(ctx, job, from)
		if err != nil {
			return err
		}
		events := connect.NewGroupReader(ctx, job, job.Settings())
		writes, err := events.ReadEach(len(commands), func(i int) *writer.Write {
			return writeOf(&commands[i], events, inputs)
		})
		if err != nil {
			return err
		}
		if err := job.SubmitAll(writes); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// nextCommands returns some commands that follow the fork's version. If retention had cut the
// source, the first command carries over the events that were active at the cut, under the cut's version.
func nextCommands(ctx context.Context, job *writer.Writer, from source) ([]upstream.Command, error) {
	origin := job.Origin()
	version := job.Head().Version
	question := upstream.Question{For: upstream.AskCommands, After: version, Through: origin.Through}
	if version < origin.Floor {
		question = upstream.Question{For: upstream.AskCarried, Through: origin.Floor}
		if err := job.StartAfter(origin.Floor - 1); err != nil {
			return nil, err
		}
	}
	answer, err := from.ask(ctx, question)
	if err != nil {
		return nil, err
	}
	return answer.Commands, nil
}

// writeOf returns the write that makes a commit of the source again in the fork.
func writeOf(c *upstream.Command, events *connect.GroupReader, inputs inputMatch) *writer.Write {
	w := &writer.Write{
		Command: engine.Command{
			Kind: c.Kind, To: c.To, Now: c.Now, Restate: c.Restate, Amends: c.Amends, Replayed: true, SkipInvalid: true,
			Inputs: inputs.set(c.Inputs), Idle: inputs.set(c.Idle),
		},
		IfVersion: new(c.State.Version - 1), IdempotencyKey: c.IdempotencyKey, Fingerprint: func() []byte { return c.Fingerprint },
		By: c.By, Reason: c.Reason, IsUndated: c.IsUndated,
	}
	switch c.Kind {
	case engine.Follow:
		input := c.State.Input(c.Inputs.First())
		w.Cursor = input.Cursor
		w.Source = input.Source
	case engine.Carry:
		w.Carried = inputs.states(&c.State)
	}
	for _, stored := range c.Lines {
		stored.Input = uint8(inputs[stored.Input])
		events.Announce(len(stored.Raw))
		line := events.Reread(stored.Stored)
		if c.Kind == engine.Carry || c.Amends {
			line.ID = line.Name(stored.Version)
		}
		w.Lines = append(w.Lines, line)
	}
	w.Chunks = journal.PackAgain(w.Lines, func(i int) uint64 { return c.Lines[i].Version })
	return w
}
