//go:build invariants

package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

// servedJob returns a sound job that runs under epoch 7.
func servedJob() *localJob {
	j := &localJob{
		node:      &Node{membership: newMembership(nil, peer{ID: "self"})},
		entry:     entry{Owner: "self", revision: 7},
		follower:  &follower{},
		commitLog: &commitLog{epoch: 7},
	}
	j.follower.file.Shared = j.commitLog
	j.servingEpoch.Store(7)
	return j
}

type sent struct {
	kind  messageKind
	epoch uint64
}

// readStream has a follower read messages whose sequence numbers and hashes are right.
func readStream(t *testing.T, messages ...sent) {
	var f follower
	var pending tail
	for _, m := range messages {
		raw := &jetstream.RawStreamMsg{Sequence: f.end.seq + 1, Data: newMessage(f.end, m.kind, m.epoch, []byte("payload"))}
		check(t, f.addToTail(&pending, raw))
	}
}

func TestBrokenOwnershipIsCaught(t *testing.T) {
	servedJob().checkOwnership()
	readStream(t, sent{kindClaim, 1}, sent{kindPart, 1}, sent{kindClaim, 2}, sent{kindPart, 2}, sent{kindLastPart, 2})

	checkAfter := func(damage func(*localJob)) func(*testing.T) {
		return func(*testing.T) {
			j := servedJob()
			damage(j)
			j.checkOwnership()
		}
	}
	for _, test := range []struct {
		name      string
		invariant int
		run       func(*testing.T)
	}{
		{"an entry goes back", 1, func(*testing.T) {
			c := newCatalog(nil)
			c.noteChange(entryKey("job"), []byte("{}"), 2)
			c.noteChange(entryKey("job"), []byte("{}"), 1)
		}},
		{"another node is the owner", 2, checkAfter(func(j *localJob) { j.entry.Owner = "other" })},
		{"the entry is newer than the commit log", 2, checkAfter(func(j *localJob) { j.entry.revision++ })},
		{"the file bypasses the commit log", 3, checkAfter(func(j *localJob) { j.follower.file.Shared = nil })},
		{"a stopped job is served", 4, checkAfter(func(j *localJob) {
			j.commitLog = nil
			j.follower.file.Shared = nil
		})},
		{"an earlier owner claims", 5, func(t *testing.T) { readStream(t, sent{kindClaim, 2}, sent{kindClaim, 1}) }},
		{"an owner writes without a claim", 5, func(t *testing.T) { readStream(t, sent{kindClaim, 1}, sent{kindLastPart, 2}) }},
		{"a probe splits a transaction", 6, func(t *testing.T) { readStream(t, sent{kindClaim, 1}, sent{kindPart, 1}, sent{kindProbe, 1}) }},
	} {
		t.Run(test.name, func(t *testing.T) {
			defer func() {
				want := fmt.Sprintf("invariant ownership %d is broken", test.invariant)
				if got := fmt.Sprint(recover()); !strings.HasPrefix(got, want) {
					t.Errorf("got %q, want %q", got, want)
				}
			}()
			test.run(t)
		})
	}
}
