package webhooks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errata-stream/errata/internal/bubble"
	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/webhook"
)

// clientFunc stands in for the network.
type clientFunc func(context.Context, webhook.Message) error

func (f clientFunc) Send(ctx context.Context, _ webhook.Target, m webhook.Message) error {
	return f(ctx, m)
}

// settingsOf takes the members of a sink's JSON, each after a comma.
func settingsOf(t *testing.T, members string) connect.Settings {
	t.Helper()
	s, err := spec.Parse([]byte(`{"input":{"key":"k"},"window":{"type":"tumbling","size":"1h"},
		"aggregates":{"v":{"fn":"last","field":"v"}},"sinks":[{"url":"http://receiver.test"` + members + `}]}`))
	if err != nil {
		t.Fatal(err)
	}
	return connect.Settings{Sink: s.Sinks[0], Spec: s}
}

// listed is the history of commits whose versions count from 1. A webhook needs no other method of it.
type listed struct {
	connect.History
	commits []read.Commit
	spec    *spec.Spec
}

func (h listed) Latest() uint64 { return uint64(len(h.commits)) }
func (h listed) Moved()         {}

func (h listed) CommitsAfter(ctx context.Context, version uint64) ([]read.Commit, *spec.Spec, error) {
	if rest := h.commits[version:]; len(rest) > 0 {
		return slices.Clone(rest[:min(len(rest), 3)]), h.spec, nil
	}
	<-ctx.Done()
	return nil, nil, ctx.Err()
}

// start delivers commits in a bubble, until stop.
func start(t *testing.T, commits []read.Commit, settings connect.Settings, cursor uint64, client clientFunc) (s *connect.Delivery, stop func()) {
	history := listed{commits: commits, spec: settings.Spec}
	changelog := connect.Changelog{Job: "j", Incarnation: "c41f09e2", Log: slog.New(slog.DiscardHandler), History: history}
	s = connect.NewDelivery(NewSender(changelog, client), changelog, settings, cursor, func() bool { return false })
	ctx, cancel := context.WithCancel(t.Context())
	go s.Run(ctx)
	synctest.Wait()
	return s, func() {
		cancel()
		synctest.Wait()
	}
}

func wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// change takes a row's v before and after as JSON, or "" if there is no row.
func change(key, before, after string) row.Change {
	image := func(v string) row.Image {
		if v == "" {
			return row.Image{}
		}
		return row.Image{Phase: row.Open, Count: 1, Result: row.Result{Values: []byte(`{"v":` + v + `}`)}}
	}
	return row.Change{Identity: row.Identity{Key: row.KeyOf(key)}, Before: image(before), After: image(after)}
}

func inserts(rows int) []read.Commit {
	c := read.Commit{Entry: read.Entry{Version: 1}}
	for i := range rows {
		c.Changes = append(c.Changes, change(fmt.Sprint(1000+i), "", "1"))
	}
	return []read.Commit{c}
}

func expect(t *testing.T, s *connect.Delivery, delivered uint64, failing bool, words string) {
	t.Helper()
	f := s.Health().LastFailure
	if s.Delivered() != delivered || f == nil || f.Ended == failing || !strings.Contains(f.Err.Error(), words) {
		t.Fatalf("at version %d after %+v, want version %d, failing %v, and %q", s.Delivered(), f, delivered, failing, words)
	}
}

type wireRow struct {
	Key    []string
	Values struct{ V json.RawMessage }
}

type wireBody struct {
	Version     uint64
	Snapshot    bool
	Part, Parts int
	Changes     []struct{ Before, After *wireRow }
}

func decode(t *testing.T, m webhook.Message) (body wireBody) {
	if err := json.Unmarshal(m.Body, &body); err != nil {
		t.Error(err)
	}
	return body
}

// receiver does what docs/sinks.md tells a receiver to.
type receiver struct {
	t       *testing.T
	version uint64
	table   map[string]string
	held    map[string]map[int]wireBody // by series and part
}

func (r *receiver) take(m webhook.Message) error {
	body := decode(r.t, m)
	if body.Version <= r.version {
		return nil
	}
	parts := []wireBody{body}
	if body.Parts > 0 {
		series := m.ID[:strings.LastIndex(m.ID, "-")]
		if r.held[series] == nil {
			r.held[series] = map[int]wireBody{}
		}
		held := r.held[series]
		held[body.Part] = body
		if body.Part < body.Parts {
			return nil
		}
		if len(held) < body.Parts {
			return &webhook.Refusal{Status: http.StatusConflict}
		}
		parts = slices.SortedFunc(maps.Values(held), func(a, b wireBody) int { return a.Part - b.Part })
	}
	if body.Snapshot {
		clear(r.table)
	}
	r.apply(parts)
	r.version = body.Version
	clear(r.held)
	return nil
}

func (r *receiver) apply(parts []wireBody) {
	pastDeletes := false
	for _, part := range parts {
		for _, c := range part.Changes {
			if c.Before != nil {
				if had := r.table[c.Before.Key[0]]; had != string(c.Before.Values.V) {
					r.t.Errorf("version %d has %+v before, and the table %q", part.Version, c.Before, had)
				}
				delete(r.table, c.Before.Key[0])
			}
			if c.After == nil && pastDeletes || c.After != nil && r.table[c.After.Key[0]] != "" {
				r.t.Errorf("version %d has a late delete, or inserts a row that is there", part.Version)
			}
			if c.After != nil {
				pastDeletes = true
				r.table[c.After.Key[0]] = string(c.After.Values.V)
			}
		}
	}
}

// history returns commits that start with a snapshot, and the table that they make.
func history(random *rand.Rand) (commits []read.Commit, table map[string]string) {
	table = map[string]string{}
	values := []string{"", "1", "2", "7", "8", "9", `"` + strings.Repeat("x", 700) + `"`}
	for version := range uint64(20) {
		var deletes, others []row.Change
		for i := range random.IntN(4) * 5 {
			key, after := fmt.Sprint(10+i), values[random.IntN(len(values))]
			if after != "" {
				others = append(others, change(key, table[key], after))
			} else if table[key] != "" {
				deletes = append(deletes, change(key, table[key], ""))
			}
			table[key] = after
		}
		commits = append(commits, read.Commit{Entry: read.Entry{Version: version + 1, Changes: append(deletes, others...)}, Snapshot: version == 0})
	}
	maps.DeleteFunc(table, func(_, v string) bool { return v == "" })
	return commits, table
}

func TestReceiverStaysExact(t *testing.T) {
	for seed := range uint64(12) {
		bubble.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			commits, want := history(random)
			where := ""
			if seed%2 == 0 {
				where = `,"where":"v > 5"` // It fails on the long text.
				maps.DeleteFunc(want, func(_, v string) bool { return v < "7" })
			}
			settings := func() connect.Settings {
				limit := []string{"", `,"max_bytes":600`, `,"max_bytes":700`, `,"max_bytes":1500`}[random.IntN(4)]
				return settingsOf(t, fmt.Sprintf(`%s%s,"skip_empty":%t`, where, limit, random.IntN(2) == 0))
			}

			r := &receiver{t: t, table: map[string]string{}, held: map[string]map[int]wireBody{}}
			luck := rand.New(rand.NewPCG(seed, 2))
			bodies := map[string]string{}
			var sent []webhook.Message
			flaky := func(_ context.Context, m webhook.Message) error {
				if first, repeated := bodies[m.ID]; repeated && first != string(m.Body) {
					t.Errorf("%s came again with another body", m.ID)
				}
				bodies[m.ID], sent = string(m.Body), append(sent, m)
				switch luck.IntN(12) {
				case 0:
					return errors.New("the request was lost")
				case 1:
					_ = r.take(m)
					return errors.New("the answer was lost")
				case 2: // The receiver restarts.
					clear(r.held)
				case 3: // An earlier request was held up on its way.
					_ = r.take(sent[luck.IntN(len(sent))])
				}
				return r.take(m)
			}

			s, stop := start(t, commits, settings(), 0, flaky)
			for s.Delivered() < uint64(len(commits)) {
				switch random.IntN(4) {
				case 0: // The server crashes, with a stored cursor that may be behind.
					stop()
					s, stop = start(t, commits, settings(), s.Delivered()-min(s.Delivered(), random.Uint64N(2)), flaky)
				case 1:
					s.Update(settings())
				}
				wait(100 * time.Millisecond)
			}
			if !maps.Equal(r.table, want) {
				t.Errorf("seed %d: the table is %v, want %v", seed, r.table, want)
			}
		})
	}
}

func TestPartsKeepToTheLimit(t *testing.T) {
	commit, changelog := inserts(12)[0], connect.Changelog{Job: "j", Incarnation: "c41f09e2"}
	whole := newSeries(changelog, commit, new(connect.Settings)).message(0)
	for limit := 1; limit <= len(whole.Body); limit += 1 + (len(whole.Body)-limit)/100 {
		s := newSeries(changelog, commit, &connect.Settings{Sink: spec.Sink{MaxBytes: int64(limit)}})
		changes := 0
		for i := range s.parts {
			m := s.message(i)
			body := decode(t, m)
			changes += len(body.Changes)
			if len(m.Body) > limit && len(body.Changes) > 1 || len(body.Changes) == 0 {
				t.Fatalf("under a limit of %d, a body has %d bytes and %d changes", limit, len(m.Body), len(body.Changes))
			}
			if limit < len(whole.Body) && (body.Part != i+1 || body.Parts != len(s.parts)) {
				t.Fatalf("message %d of %d is part %d of %d", i+1, len(s.parts), body.Part, body.Parts)
			}
			if limit == len(whole.Body) && (m.ID != "1@c41f09e2" || string(m.Body) != string(whole.Body)) {
				t.Fatalf("a commit that fits is sent as %s: %s", m.ID, m.Body)
			}
		}
		if changes != len(commit.Changes) {
			t.Fatalf("under a limit of %d, %d changes are sent", limit, changes)
		}
	}
}

func TestTooLargeNamesTheRemedy(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		most, size := 100, 0
		s, _ := start(t, inserts(50), settingsOf(t, ""), 0, func(_ context.Context, m webhook.Message) error {
			size = len(m.Body)
			if size > most {
				return &webhook.Refusal{Status: http.StatusRequestEntityTooLarge}
			}
			return nil
		})
		wait(time.Hour)
		expect(t, s, 0, true, fmt.Sprintf("%d bytes: set or lower the sink's max_bytes", size))
		s.Update(settingsOf(t, `,"max_bytes":100`))
		wait(0)
		expect(t, s, 0, true, "cannot split one change")
		most = 1000
		s.Update(settingsOf(t, `,"max_bytes":1000`))
		wait(0)
		expect(t, s, 1, false, "413")
	})
}

func TestSkipEmpty(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		commits := []read.Commit{
			{Entry: read.Entry{Version: 1}, Snapshot: true},
			{Entry: read.Entry{Version: 2}},
			{Entry: read.Entry{Version: 3, Changes: []row.Change{change("a", "", "9")}}},
			{Entry: read.Entry{Version: 4, Changes: []row.Change{change("b", "", "1"), change("c", "", `"text"`)}}},
		}
		var versions []uint64
		s, _ := start(t, commits, settingsOf(t, `,"skip_empty":true,"where":"v > 5"`), 0, func(_ context.Context, m webhook.Message) error {
			versions = append(versions, decode(t, m).Version)
			return nil
		})
		if !slices.Equal(versions, []uint64{1, 3}) {
			t.Errorf("the versions sent are %v", versions)
		}
		expect(t, s, 4, false, `where failed on 1 of the rows of version 4, which were left out; on the key "c"`)
	})
}

func TestPauses(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		const asking = 14 // the attempt whose answer has a Retry-After
		var attempts []time.Time
		start(t, inserts(1), settingsOf(t, ""), 0, func(context.Context, webhook.Message) error {
			attempts = append(attempts, time.Now())
			switch len(attempts) {
			case asking:
				return &webhook.Refusal{Status: http.StatusTooManyRequests, RetryAfter: 20 * time.Minute}
			case asking + 1:
				return nil
			}
			return &webhook.Refusal{Status: http.StatusServiceUnavailable}
		})
		wait(time.Hour)
		most := 100 * time.Millisecond
		for i := 1; i < asking; i++ {
			if pause := attempts[i].Sub(attempts[i-1]); pause < most/2 || pause > most {
				t.Errorf("pause %d is %v, want half to all of %v", i, pause, most)
			}
			most = min(2*most, time.Minute)
		}
		if pause := attempts[asking].Sub(attempts[asking-1]); pause != 20*time.Minute {
			t.Errorf("the pause that was asked for is %v", pause)
		}
	})
}

func TestGoneStopsUntilAnUpdate(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		attempts := 0
		s, _ := start(t, inserts(1), settingsOf(t, ""), 0, func(context.Context, webhook.Message) error {
			attempts++
			if attempts == 1 {
				return &webhook.Refusal{Status: http.StatusGone}
			}
			return nil
		})
		wait(1000 * time.Hour)
		expect(t, s, 0, true, "410 Gone, so the sink has stopped")
		s.Update(settingsOf(t, ""))
		wait(0)
		expect(t, s, 1, false, "410")
	})
}

func TestOnlyNewSettingsAbandonAnAttempt(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		attempts := 0
		s, _ := start(t, inserts(1), settingsOf(t, ""), 0, func(ctx context.Context, _ webhook.Message) error {
			attempts++
			<-ctx.Done()
			return ctx.Err()
		})
		for i, members := range []string{"", `,"headers":{"A":"b"}`} {
			s.Update(settingsOf(t, members))
			wait(0)
			if failures := s.Health().Failures; attempts != i+1 || failures != 0 {
				t.Errorf("with %q: %d attempts and %d failures", members, attempts, failures)
			}
		}
	})
}
