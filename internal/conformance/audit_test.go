package conformance

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// These read a service that has played a whole history.

func (h history) expectAtEnd(t *testing.T, what, got, want string) {
	t.Helper()
	h.expect(t, len(h.turns)-1, what, got, want)
}

// reread holds what a service says of each past version to what was read then, less
// the rows that were locked then and that retention has deleted since. A job that restates
// locks no row before it expires.
func (h history) reread(t *testing.T, s *service) {
	expired, floor := h.model.Expired()
	for _, u := range h.turns {
		v := u.status.Version
		what := fmt.Sprintf("the results as of v%d", v)
		got, problem := s.list("/results", asOf(v))
		if v < floor {
			h.expectAtEnd(t, what, outcome(wire.Receipt{}, problem), "error: cursor_expired")
			continue
		}
		if problem != nil {
			t.Fatalf("%s: %s", what, problem)
		}
		kept := slices.DeleteFunc(slices.Clone(u.rows), func(r wire.Row) bool {
			return !h.g.restates && r.Phase == "final" && r.End <= expired
		})
		h.expectAtEnd(t, what, wire.Lines(got.Rows), wire.Lines(kept))
		if u.row.End > expired {
			h.expectAtEnd(t, fmt.Sprintf("the members of %s as of v%d", u.row, v), membersText(s.members(u.row, asOf(v))), u.want.members)
		}
	}
}

// span returns a key prefix and a span around some row, often with the row's own bounds.
func (h history) span() wire.Window {
	w, margin := pick(h.g, h.turns...).row, func() wire.Time { return pick[wire.Time](h.g, 0, 0, 3, 40) * h.g.tick }
	return wire.Window{Key: w.Key[:h.g.IntN(len(w.Key)+1)], Start: w.Start - margin(), End: w.End + margin()}
}

func (h history) query(t *testing.T, s *service) {
	for range 8 {
		w := h.span()
		q := wire.Query{
			From: w.Start, To: w.End, Key: w.Key, Aggregates: h.g.aggregates(len(aggregateChoices)),
			GroupBy: pick(h.g, nil, []string{"note"}, []string{"level", "k"}),
		}
		if h.g.joined {
			q.GroupBy = pick(h.g, nil, []string{"a.note"}, []string{"b.level", "a.k"})
		} else if len(h.g.inputs) > 1 && h.g.oneIn(2) {
			q.GroupBy = append(q.GroupBy, "_input")
		}
		body, err := json.Marshal(struct {
			From       string          `json:"from"`
			To         string          `json:"to"`
			Key        []string        `json:"key,omitempty"`
			GroupBy    []string        `json:"group_by,omitempty"`
			Aggregates json.RawMessage `json:"aggregates"`
		}{q.From.RFC3339(), q.To.RFC3339(), q.Key, q.GroupBy, []byte(q.Aggregates)})
		check(t, err)
		if strings.Contains(h.spec, `"window"`) && !h.g.joined || !h.holdsBadValue() {
			want, err := h.model.Query(q)
			check(t, err)
			h.expectAtEnd(t, "the query "+string(body), wire.Lines(mustCall[page](s, http.MethodPost, "/query", string(body)).Rows), wire.Lines(want))
		}
	}
}

// holdsBadValue reports whether the event whose v is no number got in. With no window,
// or in a join, nothing need refuse it, and then a query cannot sum v.
func (h history) holdsBadValue() bool {
	return slices.ContainsFunc(h.g.inputs, func(in *producer) bool {
		history, _ := h.model.EventHistory(wire.Name(in.name, "bad"))
		return len(history) > 0
	})
}

func (h history) eventHistories(t *testing.T, s *service) {
	expired, _ := h.model.Expired()
	in := pick(h.g, h.g.inputs...)
	for _, id := range in.ids[:min(len(in.ids), 60)] {
		id = wire.Name(in.name, id)
		want, exists := h.model.EventHistory(id)
		got, _ := s.list("/events/"+id+"/history", url.Values{})
		if expired != wire.None { // it may lose a prefix, but not a current event
			keep := len(got.History)
			if exists {
				keep = max(keep, 1)
			}
			want = want[max(0, len(want)-keep):]
		}
		h.expectAtEnd(t, "the history of "+id, wire.Lines(got.History), wire.Lines(want))
	}
}

func (h history) rowHistories(t *testing.T, s *service) {
	for range 8 {
		w := h.span()
		got := s.mustList("/history", url.Values{"key": w.Key, "start": {w.Start.RFC3339()}, "end": {w.End.RFC3339()}})
		h.expectAtEnd(t, "the history of "+w.String(), wire.Lines(got.Changes), wire.Lines(h.model.RowHistory(w)))
	}
}

// fork returns a fork that has finished its replay.
func (s *service) fork(name, spec string) *service {
	mustCall[wire.Status](s, http.MethodPost, "/fork", fmt.Sprintf(`{"name":%q,"spec":%s}`, name, spec))
	j, err := s.db.Job(s.t.Context(), name)
	check(s.t, err)
	check(s.t, j.WaitForReplay(s.t.Context()))
	return s.job(name)
}

func (h history) forks(t *testing.T, s *service) {
	if _, floor := h.model.Expired(); floor > 0 {
		return // a fork knows nothing of the sealed events and tombstones of deleted commits
	}
	h.expectAtEnd(t, "a fork under the same spec", wire.Lines(s.fork("same", h.spec).Results()), wire.Lines(h.model.Results()))
	if expired, _ := h.model.Expired(); h.g.meters && expired != wire.None {
		return // Such a fork starts from the current events, and cannot open expired windows again.
	}
	settings := decode[map[string]json.RawMessage](t, []byte(h.spec))
	settings["lateness"] = []byte(h.g.ticks(500))
	spec, err := json.Marshal(settings)
	check(t, err)
	m := openModel(t, string(spec))
	for _, u := range h.turns {
		if !u.committed {
			continue
		}
		u.write.SkipInvalid = true
		if _, problem := m.Write(u.write); problem != nil { // it still takes its version
			m.Write(wire.Write{Kind: wire.Batch})
		}
	}
	h.expectAtEnd(t, "a fork with more lateness", wire.Lines(s.fork("patient", string(spec)).Results()), wire.Lines(m.Results()))
}

func TestForkTakesOverTheWatermarkOfDeletedCommits(t *testing.T) {
	spec := overDefaults(t, `{"retention":"5s"}`)
	s := openService(t, spec)
	s.Write(wire.Write{Kind: wire.Watermark, To: 10_000})
	s.Write(wire.Write{Kind: wire.Batch, Lines: parseLines(t, "b@35=1 b@3=2")}) // the move is late
	s.Write(wire.Write{Kind: wire.Watermark, To: 25_000})                       // deletes the first commit
	if got, want := wire.Lines(s.fork("same", spec).Results()), `[30,40) open n=1 {"sum":1}`+"\n"; got != want {
		t.Errorf("the fork has %q, want %q", got, want)
	}
}
