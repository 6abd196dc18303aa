package engine

import (
	"slices"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
)

// restates reports whether some changes alter, create or delete a row that ends by a horizon.
func restates(changes []row.Change, horizon int64) bool {
	return slices.ContainsFunc(changes, func(c row.Change) bool { return c.End <= horizon })
}

// noteMissedRestatement records in a commit's state that a restatement from upstream could not be followed.
func noteMissedRestatement(cmd *Command, commit *Commit) {
	isLate := func(r Refusal) bool { return r.Err.Code == fault.Late }
	if cmd.Kind == Follow && cmd.Source == nil && cmd.Restate && slices.ContainsFunc(commit.Refusals, isLate) {
		commit.State.Inputs[cmd.Inputs.First()].MissedRestatement = cmd.Cursor
	}
}
