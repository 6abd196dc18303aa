// Package upstream is how one job reads another, as chains and forks do. The reader puts a
// Question and gets an Answer, and both can cross the network to another node of a cluster.
package upstream

import (
	"context"
	"time"

	"github.com/errata-stream/errata/internal/narrow"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// Asking is what a question asks for.
type Asking uint8

// The kinds of question.
const (
	// AskSpec asks for the job's spec or, if Through is not 0, for the one that it had at that version.
	AskSpec Asking = iota
	// AskChanges asks for the changes of the next few commits after the version After, once there are any.
	AskChanges
	// AskCommands asks for the next few commits after After as they were sent, and none beyond Through.
	AskCommands
	// AskCarried asks for one command that has the state and the active events of the version Through.
	AskCarried
	// AskVersion asks only for the latest version, and never gets a stale one.
	AskVersion
	// AskSame asks whether the job is the one that Spec and Origin would make. If not, the answer is an error.
	AskSame
	// AskHistory is AskChanges for commits that exist, as they are stored now. It never gives a snapshot.
	AskHistory
	// AskReader asks for the job's spec, and for how it stands as a reader of the job named Source.
	AskReader
	// AskOutline asks for what a token sees of the job's status, whose key has KeyParts.
	AskOutline
)

// Timeout is for a question whose answer a request waits for.
const Timeout = 10 * time.Second

// Question is put to a job. It travels between nodes as gob, so its field names, and those of
// Answer, are part of their protocol.
type Question struct {
	Job string
	// Incarnation may be "", for whichever job has the name.
	Incarnation    string
	For            Asking
	After, Through uint64
	// Late is what read.Readers.CommitsAfter calls joinedLate.
	Late     bool
	Spec     []byte
	Origin   store.Origin
	Source   string
	KeyParts int
}

// Answer always has Version and Lateness. Of the rest it has what the question asked for.
type Answer struct {
	Version  uint64
	Lateness int64
	Spec     []byte
	Commits  []read.Commit
	Commands []Command
	// These come with Commits. Erasure is the job's last, or the zero one.
	Erasure            store.Erasure
	Floor              uint64
	RowsExpiredThrough int64
	Reader             Reader
	Outline            narrow.Outline
}

// Reader is how a job stands that reads another.
type Reader struct {
	// Cursor is the last version that all its inputs from that job have taken.
	Cursor uint64
	// Horizon is the time by which its final rows end, or instant.None.
	Horizon int64
	// IsBusy is whether it has a long task running.
	IsBusy bool
}

// Command is a commit and its lines.
type Command struct {
	store.Commit
	Lines []store.Line
}

// Job is a job that another reads.
type Job struct {
	Name string
	// Send takes a question to the job, wherever that runs.
	Send func(context.Context, Question) (*Answer, error)
	// Local is the job's writer on a single server. It is nil in a cluster, and if the job is missing.
	Local *writer.Writer
}

// Ask puts a question to the job.
func (j Job) Ask(ctx context.Context, q Question) (*Answer, error) {
	q.Job = j.Name
	return j.Send(ctx, q)
}

// Pin keeps the job's history on disk. It has no effect in a cluster, whose nodes tell each
// other how far their jobs have read.
func (j Job) Pin() *writer.Pin {
	if j.Local == nil {
		return new(writer.Pins).Add()
	}
	return j.Local.Pins.Add()
}
