// Package writer is the one goroutine that changes a job, and the state machine of the job's life.
//
// # The commit pipeline
//
// A write passes four stages, with plain values between them:
//
//	        the writer's goroutine           the persister's goroutine
//	queue → Resolve → facts → Apply → commit → Persist → Publish → receipt
//
// Resolve reads what the write needs to know of the past: whether its idempotency key has been
// used, and the facts that package resolve gathers. Apply is the engine turning the command and
// those facts into a commit, with no I/O. Persist stores a group of commits in one transaction.
// Publish makes the group's last version the job's Head, and answers the group's writes.
//
// An fsync takes far longer than a small write does to apply. So the writer never waits for
// one: while a group is being persisted, it applies the next writes into the open group. The
// engine is therefore ahead of the disk, and two things follow from that.
//
// First, Resolve cannot rely on the file alone, since a write may repeat or correct one that is
// still on its way there. It reads through store.ViewLatest, which adds the groups in flight.
//
// Second, nothing that the engine says may leave the job until the disk has caught up with it,
// because a failed transaction would take it back. That holds for a refusal too, which may rest on
// an earlier write, and for a read. A read runs on the writer's goroutine between two writes, and
// its caller then waits for the groups that were in flight. The writer goes on meanwhile.
//
// When a transaction fails, nobody knows whether it reached the disk. Every group behind it fails
// too, and the writer drops the engine and loads the job again from its file.
//
// The invariants, which a build with the tag "invariants" checks:
//
//  1. Only the writer's goroutine touches the engine. No other code has a pointer to it, except
//     within Inspect.
//  2. Commits enter the pipeline with consecutive versions, starting after the loaded one.
//  3. A group is published only once the file has its last version, and groups are published in order.
//  4. A write is answered, and Inspect returns, only once every version that it saw is published.
//  5. The job is loaded again only when no group is open or in flight.
package writer
