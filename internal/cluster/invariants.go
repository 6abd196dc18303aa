package cluster

import "github.com/errata-stream/errata/internal/invariant"

// This file checks the invariants that ownership.go states. Callers guard each check with
// invariant.Enabled.

// checkRevision checks invariant 1, when a change to an entry is read from the bucket.
func checkRevision(previous entry, revision uint64) {
	invariant.Check(revision > previous.revision, "ownership 1",
		"the entry of job %s goes from revision %d to %d", previous.Name, previous.revision, revision)
}

// checkOwnership checks invariants 2 to 4. The caller holds j.mu.
func (j *localJob) checkOwnership() {
	serving := j.servingEpoch.Load()
	if j.commitLog == nil {
		invariant.Check(j.follower.file.Shared == nil, "ownership 3", "the file of job %s keeps a commit log that was closed", j.name)
		invariant.Check(serving == 0, "ownership 4", "job %s is served under epoch %d without a commit log", j.name, serving)
		return
	}
	epoch := j.commitLog.epoch
	invariant.Check(j.entry.Owner == j.node.membership.self.ID && j.entry.revision == epoch, "ownership 2",
		"job %s has a commit log of epoch %d, under revision %d that names %s", j.name, epoch, j.entry.revision, j.entry.Owner)
	invariant.Check(j.follower.file.Shared == j.commitLog, "ownership 3", "the file of job %s does not write through its commit log", j.name)
	invariant.Check(serving == 0 || serving == epoch, "ownership 4",
		"job %s is served under epoch %d, with a commit log of epoch %d", j.name, serving, epoch)
}

// checkEpoch checks invariant 5, for a message that is written or read after a position.
func checkEpoch(after position, k messageKind, epoch uint64) {
	invariant.Check(epoch == after.epoch || k == kindClaim && epoch > after.epoch, "ownership 5",
		"message %d, of kind %d, has epoch %d after epoch %d", after.seq+1, k, epoch, after.epoch)
}

// checkParts checks invariant 6, for a message that is about to be added to a tail.
func checkParts(t *tail, k messageKind) {
	invariant.Check(len(t.parts) == 0 || k == kindPart || k == kindLastPart || k == kindClaim, "ownership 6",
		"a message of kind %d interrupts a transaction", k)
}
