package client_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/errata-stream/errata/client"
)

func TestViewChecksCommits(t *testing.T) {
	type changes = []client.Change
	row := func(key, value string) *client.Row {
		return &client.Row{Key: []string{key}, Values: []byte(`{"v":` + value + `}`)}
	}
	commit := func(version uint64, c ...client.Change) client.Commit {
		fresh := changes{{Op: client.OpInsert, After: row(fmt.Sprint(version), "0")}}
		return client.Commit{Position: fmt.Sprint(version, "@x"), Version: version, Changes: append(fresh, c...)}
	}
	update := func(before, after *client.Row) client.Change {
		return client.Change{Op: client.OpUpdate, Before: before, After: after}
	}
	const big, nextToBig = "9007199254740992", "9007199254740993"
	for name, test := range map[string]struct {
		commit  client.Commit
		applied bool
		err     error
	}{
		"the next":             {commit(2, update(row("a", " "+big), row("a", "2"))), true, nil},
		"a replay":             {commit(1), false, nil},
		"a replayed snapshot":  {client.Commit{Position: "0@x", Snapshot: true}, false, nil},
		"a reset":              {client.Commit{Position: "0@x", Snapshot: true, Reset: true}, true, nil},
		"a gap":                {commit(3), false, client.ErrGap},
		"another job":          {client.Commit{Position: "2@y", Version: 2}, false, client.ErrGap},
		"a wrong before-image": {commit(2, update(row("a", nextToBig), row("a", "2"))), false, client.ErrBeforeImage},
		"a second insert":      {commit(2, client.Change{Op: client.OpInsert, After: row("a", big)}), false, client.ErrBeforeImage},
		"a missing row":        {commit(2, client.Change{Op: client.OpDelete, Before: row("b", "1")}), false, client.ErrBeforeImage},
		"a changed identity":   {commit(2, update(row("a", big), row("b", big))), false, client.ErrIdentity},
		"a missing side":       {commit(2, update(nil, nil)), false, client.ErrIdentity},
	} {
		t.Run(name, func(t *testing.T) {
			var view client.View
			_, err := view.Apply(commit(1, client.Change{Op: client.OpInsert, After: row("a", big)}))
			check(t, err)
			before := asJSON(view.State())
			applied, err := view.Apply(test.commit)
			if applied != test.applied || !errors.Is(err, test.err) {
				t.Fatalf("got %v, %v", applied, err)
			}
			equal(t, "changed", asJSON(view.State()) != before, applied)
		})
	}
}

func TestLoadViewRefusesOtherText(t *testing.T) {
	for _, text := range []string{``, `{}`, `{"position":"2@x","version":2,"rows":[`, `{"position":"2@x","version":3,"rows":[]}`} {
		if _, err := client.LoadView(strings.NewReader(text)); err == nil {
			t.Errorf("%q was loaded", text)
		}
	}
}
