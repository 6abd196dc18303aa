package e2e

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// event is a server-sent event.
type event struct {
	name, id string
	data     []byte
}

// stream reads a changelog, and validates each event.
type stream struct {
	*client
	lines *bufio.Reader
}

func (c *client) subscribe(path string, headers ...string) *stream {
	c.t.Helper()
	answer, err := c.RoundTrip(c.request("GET "+path, "", headers...))
	check(c.t, err)
	c.t.Cleanup(func() { _ = answer.Body.Close() })
	equal(c.t, "the stream's status", answer.StatusCode, http.StatusOK)
	return &stream{c, bufio.NewReader(answer.Body)}
}

// next returns false if the stream ended in good order, and fails if it broke off.
func (s *stream) next() (e event, ok bool) {
	s.t.Helper()
	for {
		line, err := s.lines.ReadString('\n')
		if errors.Is(err, io.EOF) && line == "" && e.name == "" {
			return e, false
		}
		check(s.t, err)
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); {
		case field == "event":
			e.name = value
		case field == "id":
			e.id = value
		case field == "data":
			e.data = []byte(value)
		case line == "\n" && e.data != nil:
			check(s.t, s.contract.checkEvent(e))
			return e, true
		}
	}
}

type row struct {
	Key               []string
	Start, End, Phase string
	Count             int
	Values            map[string]json.Number // empty for null
}

// identity sorts as rows do: by end, start and key.
func (r *row) identity() string { return r.End + r.Start + strings.Join(r.Key, "\x00") }

// table holds rows by identity.
type table map[string]row

func (rows table) sorted() (list []row) {
	for _, id := range slices.Sorted(maps.Keys(rows)) {
		list = append(list, rows[id])
	}
	return list
}

type change struct {
	Op            string
	Before, After *row
}

// replica is what a consumer builds from a changelog.
type replica struct {
	table
	version int
	lastID  string
	// mayRewrite is whether final rows may change and resets may come. resets counts those.
	mayRewrite bool
	resets     int
}

// follow applies whole commits, through that version.
func (r *replica) follow(s *stream, through int) {
	t := s.t
	t.Helper()
	if r.table == nil {
		r.table = table{}
	}
	var pending []change
	for r.version < through {
		e, ok := s.next()
		if !ok {
			t.Fatalf("the stream ended at version %d of %d", r.version, through)
		} else if e.name == "change" {
			pending = append(pending, decode[change](t, e.data))
			continue
		}
		if e.name == "reset" && r.mayRewrite {
			clear(r.table)
			r.resets++
			continue
		}
		equal(t, "the event", e.name, "commit")
		marker := decode[struct {
			Version, Changes int
			Snapshot         bool
		}](t, e.data)
		if !marker.Snapshot {
			equal(t, "the next version", marker.Version, r.version+1)
		}
		equal(t, "the changes of commit "+e.id, len(pending), marker.Changes)
		for _, c := range pending {
			r.apply(t, c)
		}
		r.version, r.lastID, pending = marker.Version, e.id, nil
	}
}

func (r *replica) apply(t *testing.T, c change) {
	if (c.Before == nil) != (c.Op == "insert") || (c.After == nil) != (c.Op == "delete") {
		t.Fatalf("%s from %+v to %+v", c.Op, c.Before, c.After)
	}
	id := cmp.Or(c.Before, c.After).identity()
	held, exists := r.table[id]
	if exists != (c.Before != nil) || exists && !reflect.DeepEqual(held, *c.Before) {
		t.Fatalf("after version %d: %s of %+v, but the table holds %+v", r.version, c.Op, c.Before, held)
	} else if held.Phase == "final" && !r.mayRewrite {
		t.Fatalf("after version %d: %s of the final row %+v", r.version, c.Op, held)
	}
	delete(r.table, id)
	if c.After != nil {
		equal(t, "the updated row", c.After.identity(), id)
		r.table[id] = *c.After
	}
}

func sameRows(t *testing.T, what string, got, want []row) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("%s, row %d: got %+v, want %+v", what, i+1, got[i], want[i])
		}
	}
	equal(t, what+", rows", len(got), len(want))
}
