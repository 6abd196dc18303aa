package job

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/longtest"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/writer"
	"github.com/errata-stream/errata/internal/zone"
)

// By the rules of 2025c, Vancouver is 8 hours behind UTC from 1 November 2026. By later
// ones it stays 7 hours behind.
const (
	vancouverDays = `"timezone":"America/Vancouver","window":{"type":"calendar","unit":"day"}`
	openAndClose  = `"aggregates":{"open":{"fn":"first","field":"v"},"close":{"fn":"last","field":"v"}}`
)

// newOldFixture makes a job that runs under the rules of format 1, until it is upgraded.
func newOldFixture(t *testing.T, source string) *fixture {
	return newFixtureWith(t, source, Config{edition: rules.First, Zones: zone.OfFormat1()})
}

func (f *fixture) upgrade() {
	f.config.edition, f.config.Zones = rules.Current, zone.Embedded()
	f.crash()
}

func utc(t *testing.T, text string) int64 {
	at, err := instant.Parser{Zone: time.UTC}.Parse([]byte(text))
	check(t, err)
	return at
}

func timed(id, at string, value any) string {
	return fmt.Sprintf(`{"id":%q,"k":"x","time":%q,"v":%#v}`, id, at, value)
}

// shown returns the rows, with the day and hour of their bounds in UTC.
func (f *fixture) shown() (rows []string) {
	hour := func(t int64) string { return instant.Format(t)[len("2006-01-"):len("2006-01-02T15")] }
	for _, r := range f.rows(nil) {
		rows = append(rows, fmt.Sprintf("%s-%s %s %d %s", hour(r.Start), hour(r.End), r.Phase, r.Count, r.Values))
	}
	return rows
}

// checkChangelog applies the changelog as a reader would. Every before-image must be what the
// reader holds, and in the end it must hold the emitted rows.
func (f *fixture) checkChangelog() {
	f.t.Helper()
	held := map[row.Identity]string{}
	text := func(id row.Identity, image row.Image) string {
		if image.Phase == row.Absent {
			return ""
		}
		return string((&row.Row{Identity: id, Image: image}).AppendJSON(nil))
	}
	for at := read.After(0); at.Version <= f.status().Version; {
		entries, next, err := f.Reader().Changelog(at)
		check(f.t, err)
		for _, entry := range entries {
			for _, c := range entry.Changes {
				equal(f.t, fmt.Sprint("a before-image of version ", entry.Version), text(c.Identity, c.Before), held[c.Identity])
				held[c.Identity] = text(c.Identity, c.After)
			}
		}
		at = next
	}
	maps.DeleteFunc(held, func(_ row.Identity, text string) bool { return text == "" })
	want := map[row.Identity]string{}
	for _, r := range f.rows(nil) {
		if r.Phase >= f.Spec().Emit {
			want[r.Identity] = text(r.Identity, r.Image)
		}
	}
	equal(f.t, "the rows that the changelog leads to", held, want)
}

// checkSound checks all that must hold of a job with any history.
func (f *fixture) checkSound() {
	f.t.Helper()
	if f.Reader().Floor() == 0 {
		f.checkChangelog()
	}
	everything, export := f.everything(), f.export()
	f.crash()
	equal(f.t, "all is the same after a crash", f.everything() == everything, true)
	f.verify()
	restored := f.imported("restored", export)
	equal(f.t, "an import is the same", restored.everything() == everything, true)
	equal(f.t, "an import exports the same", slices.Equal(restored.export(), export), true)
	check(f.t, f.registry.Delete("restored"))
}

func TestUpgradeReordersOnlyRowsThatAreNotFinal(t *testing.T) {
	f := newOldFixture(t, `{"window":{"type":"tumbling","size":"1h"},`+openAndClose+`}`)
	for _, at := range []string{"2025-05-06T09:00:07Z", "2025-05-06T10:00:07Z"} {
		var trades []string
		for price := 101; price <= 112; price++ {
			trades = append(trades, fmt.Sprintf(`{"time":%q,"v":%d}`, at, price))
		}
		f.post(trades...)
	}
	f.advance(utc(t, "2025-05-06T10:00:00Z"))
	before := f.rows(nil)
	f.upgrade()

	equal(t, "the rows", f.shown(), []string{
		`06T09-06T10 final 12 {"open":101,"close":109}`,
		`06T10-06T11 open 12 {"open":101,"close":112}`,
	})
	equal(t, "the version", f.status().Version, 4)
	equal(t, "the rows of the version before", f.rows(new(uint64(3))), before)
	for i, want := range []string{"1 10 11 12 2 3 4 5 6 7 8 9", "1 2 3 4 5 6 7 8 9 10 11 12"} {
		var lines []string
		for after, more := (engine.Position{Time: instant.None}), true; more; {
			page, err := f.Reader().Members(t.Context(), before[i].Identity, nil, after, 1)
			check(t, err)
			e := page.Events[0]
			lines = append(lines, e.ID[len("~1-"):])
			after, more = engine.Position{Time: e.Time, Nanos: e.Nanos, ID: []byte(e.ID)}, page.More
		}
		equal(t, "the members, in the order of the row's values", strings.Join(lines, " "), want)
	}
	f.checkSound()
	equal(t, "the version after more restarts", f.status().Version, 4)
}

func TestUpgradeThatChangesNoRowTakesNoVersion(t *testing.T) {
	f := newOldFixture(t, `{"timezone":"Europe/Berlin","window":{"type":"calendar","unit":"day"},`+openAndClose+`}`)
	f.post(timed("10", "2025-05-06 09:00", 1))
	f.upgrade()
	equal(t, "the version", f.status().Version, 1)
	equal(t, "the zone rules", f.status().ZoneRules, zone.Embedded().Version)
	f.post(timed("9", "2025-05-06 09:00", 2))
	equal(t, "the rows", f.shown(), []string{`05T22-06T22 open 2 {"open":2,"close":1}`})
	f.checkSound()
}

func TestUpgradeSplicesTheCalendar(t *testing.T) {
	for _, cleanup := range []string{"auto", "manual"} {
		f := newOldFixture(t, `{"cleanup":"`+cleanup+`",`+vancouverDays+`,`+sumOfV+`}`)
		local := []string{timed("final", "2026-12-01 12:00", 1), timed("at the seam", "2026-12-02 00:30", 2), timed("local", "2026-12-02 23:30", 4)}
		f.post(append(local, timed("utc", "2026-12-03T07:30:00Z", 8))...)
		f.advance(utc(t, "2026-12-02T09:00:00Z"))
		equal(t, "the old zone rules", f.status().ZoneRules, "2025c")
		f.upgrade()

		// The event at the seam would move into the final day, so it keeps its time.
		equal(t, "the rows", f.shown(), []string{`01T08-02T08 final 1 {"v":1}`, `02T08-03T07 open 2 {"v":6}`, `03T07-04T07 open 1 {"v":8}`})
		moved, err := f.Reader().Event(t.Context(), "local")
		check(t, err)
		equal(t, "the local event's time", instant.Format(moved.Time), "2026-12-03T06:30:00.000Z")
		equal(t, "resent events that are unchanged", f.post(local...).Lines[engine.Unchanged], 3)
		equal(t, "late events", f.post(timed("late", "2026-12-02T07:30:00Z", 1)).Lines[engine.Refused], 1)
		f.submit(&writer.Write{Command: engine.Command{Kind: engine.Forget, To: utc(t, "2026-12-05")}})
		f.contents()
		f.checkSound()
	}
}

func TestUpgradeMakesNoRowFinal(t *testing.T) {
	f := newOldFixture(t, `{`+vancouverDays+`,`+sumOfV+`}`)
	f.post(timed("a", "2026-12-01T20:00:00Z", 1), timed("b", "2026-12-03T07:30:00Z", 2))
	f.advance(utc(t, "2026-12-02T07:30:00Z")) // past the first day's new end, and before its old one
	f.upgrade()
	equal(t, "the rows", f.shown(), []string{`01T08-02T08 open 1 {"v":1}`, `03T07-04T07 open 1 {"v":2}`})
	f.checkSound()
}

func TestUpgradeKeepsFinalUpstreamRowsInTheirWindows(t *testing.T) {
	f := newOldFixture(t, `{`+vancouverDays+`,`+sumOfV+`}`)
	months, err := f.registry.config.ParseSpec([]byte(`{"input":{"from":"j"},"timezone":"America/Vancouver","lateness":"5d",
		"window":{"type":"calendar","unit":"month"},` + sumOfV + `}`))
	check(t, err)
	_, _, err = f.registry.Create("months", months)
	check(t, err)
	f.post(timed("november", "2026-11-30T20:00:00Z", 100), timed("december", "2026-12-01T20:00:00Z", 1))
	f.advance(utc(t, "2026-12-01T20:00:00Z"))
	down := func() *fixture { return &fixture{Job: f.registry.jobs.find("months"), t: t} }
	down().caughtUp()
	f.upgrade()
	down().caughtUp()
	equal(t, "the months", down().shown(), []string{`01T07-01T08 closing 1 {"v":100}`, `01T08-01T07 open 1 {"v":1}`})
}

func TestForkThatWasReplayingIsUpgradedWhenItIsDone(t *testing.T) {
	f := newOldFixture(t, `{`+vancouverDays+`,`+sumOfV+`}`)
	f.post(timed("a", "2026-12-01 12:00", 1))
	f.stalledFork("fork")
	f.upgrade()
	equal(t, "the fork's rows", f.replayed("fork").shown(), []string{`01T07-02T07 open 1 {"v":1}`})
}

func TestJobKeepsZoneRulesThatAreNewerThanTheServers(t *testing.T) {
	f := newFixture(t, `{`+vancouverDays+`}`)
	f.config.Zones = zone.OfFormat1()
	f.crash()
	f.post(timed("a", "2026-12-01 12:00", 1))
	equal(t, "the rows", f.shown(), []string{`01T07-02T07 open 1 {}`})
	equal(t, "the zone rules", f.status().ZoneRules, zone.Embedded().Version)
}

const pricedHours = `"inputs":{"l":{"key":"k"},"r":{"key":"k"}},"aggregates":{"v":{"fn":"sum","field":"r.v"}}`

func TestUpgradeUnsealsTheRightEventThatIsNowTheLatest(t *testing.T) {
	f := newOldFixture(t, `{`+pricedHours+`,"join":{"type":"asof","left":"l","right":"r"},"window":{"type":"tumbling","size":"1h"}}`)
	f.postTo("r", timed("9", "2025-05-06T09:00:00Z", 9), timed("10", "2025-05-06T09:00:00Z", 10), timed("11", "2025-05-06T09:00:00Z", 11))
	f.postTo("r", retraction("11"))
	f.postTo("l", timed("a", "2025-05-06T09:30:00Z", 0), timed("b", "2025-05-06T10:30:00Z", 0))
	f.advance(utc(t, "2025-05-06T10:00:00Z"))
	f.upgrade()
	equal(t, "the rows", f.shown(), []string{`06T09-06T10 final 1 {"v":9}`, `06T10-06T11 open 1 {"v":10}`})
	equal(t, "the active and sealed events", []uint64{f.status().ActiveEvents, f.status().SealedEvents}, []uint64{3, 1})
	f.advance(utc(t, "2025-05-06T11:00:00Z"))
	f.checkSound()
}

func TestUpgradeWaitsRatherThanChangeAFinalSession(t *testing.T) {
	f := newOldFixture(t, `{`+pricedHours+`,"join":{"type":"asof","left":"l","right":"r","where":"r.v > 0"},"window":{"type":"session","gap":"90m"}}`)
	f.postTo("r", timed("1", "2025-05-06T08:00:00Z", 1), timed("9", "2025-05-06T10:00:00Z", 1), timed("10", "2025-05-06T10:00:00Z", 0))
	f.postTo("l", timed("a", "2025-05-06T09:00:00Z", 0), timed("b", "2025-05-06T10:00:00Z", 0))
	f.advance(utc(t, "2025-05-06T11:00:00Z")) // without the second pair, the session would have ended
	before := f.shown()
	f.upgrade()
	equal(t, "the rows", f.shown(), before)
	equal(t, "the edition", f.Spec().Rules.Latest().Edition, rules.First)
	f.advance(utc(t, "2025-05-06T12:00:00Z"))
	f.crash()
	equal(t, "the edition once the session is final", f.Spec().Rules.Latest().Edition, rules.Current)
	f.checkSound()
}

func TestUpgradeMovesTheDaysOfKeysWithTheirOwnZones(t *testing.T) {
	f := newOldFixture(t, `{"input":{"key":"k"},"window":{"type":"calendar","unit":"day","timezone_field":"k","carry":true},
		"aggregates":{"hours":{"fn":"integral","field":"v","per":"1h"}}}`)
	f.post(`{"id":"a","k":"America/Vancouver","time":"2026-12-01T08:00:00Z","v":1}`)
	f.advance(utc(t, "2026-12-02T12:00:00Z"))
	f.upgrade()
	f.advance(utc(t, "2026-12-03T12:00:00Z"))
	equal(t, "the rows", f.shown(), []string{
		`01T08-02T08 final 1 {"hours":24}`, `02T08-03T07 final 0 {"hours":23}`, `03T07-04T07 open 0 {"hours":24}`,
	})
	f.checkSound()
}

func TestWriteThatWasReadBeforeAnUpgradeIsRefused(t *testing.T) {
	f := newOldFixture(t, `{`+vancouverDays+`}`)
	stale := f.batch(timed("a", "2026-12-01 12:00", 1))
	stale.Under = f.Settings()
	f.upgrade()
	_, err := f.Submit(t.Context(), stale)
	refusedFor(t, err, fault.Unavailable, "", "send it again")
}

func TestUpgradeThatIsNotStoredChangesNothing(t *testing.T) {
	for _, step := range []string{"commit", "committed"} {
		f := newOldFixture(t, `{`+vancouverDays+`,`+sumOfV+`}`)
		f.post(timed("a", "2026-12-01 12:00", 1))
		f.takeCheckpoint()
		failed := false
		f.config.edition, f.config.Zones = rules.Current, zone.Embedded()
		f.config.Faults = func(at string) error {
			if at != step || failed {
				return nil
			}
			failed = true
			return errors.New("the disk failed")
		}
		f.crash()
		want := map[string]string{"commit": `01T08-02T08 open 1 {"v":1}`, "committed": `01T07-02T07 open 1 {"v":1}`}[step]
		equal(t, "the rows after a failure at "+step, f.shown(), []string{want})
		f.crash()
		equal(t, "the rows after a restart", f.shown(), []string{`01T07-02T07 open 1 {"v":1}`})
		equal(t, "the version", f.status().Version, 2)
		f.checkSound()
	}
}

// tiedWrites makes writes around Vancouver's midnights, of which many share a time.
type tiedWrites struct {
	*rand.Rand
	clock time.Time
}

func (w *tiedWrites) play(f *fixture, writes int) {
	for range writes {
		w.clock = w.clock.Add(time.Duration(w.IntN(12)) * 30 * time.Minute)
		input := f.Spec().Inputs[w.IntN(len(f.Spec().Inputs))].Name
		var lines []string
		for range 1 + w.IntN(8) {
			lines = append(lines, w.line())
		}
		f.postTo(input, lines...)
		if w.IntN(3) == 0 {
			kind := []engine.Kind{engine.Advance, engine.Advance, engine.Forget}[w.IntN(3)]
			f.submit(&writer.Write{Command: engine.Command{Kind: kind, To: w.clock.UnixMilli()}})
		}
		if w.IntN(6) == 0 {
			f.takeCheckpoint()
		}
	}
}

func (w *tiedWrites) line() string {
	id := fmt.Sprint(w.clock.Day()*7 + w.IntN(100) - 20)
	if w.IntN(8) == 0 {
		return retraction(id)
	}
	at := w.clock.Truncate(4 * time.Hour).Add(time.Duration(w.IntN(5))*4*time.Hour - 30*time.Minute + time.Duration(w.IntN(2))*time.Microsecond)
	line := timed(id, at.Format([]string{time.RFC3339Nano, "2006-01-02 15:04:05.999999"}[w.IntN(2)]), w.IntN(100))
	if w.IntN(4) == 0 {
		return strings.Replace(line, `"id"`, `"other"`, 1)
	}
	return line
}

func TestUpgradeKeepsItsPromisesOnRandomHistories(t *testing.T) {
	const asOf = `"inputs":{"l":{"key":"k"},"r":{"key":"k"}},"join":{"type":"asof","left":"l","right":"r","map":{"v":"r.v"}}`
	windows := []string{
		`{"type":"calendar","unit":"day"}`, `{"type":"sliding","size":"18h","slide":"6h"}`,
		`{"type":"session","gap":"5h"}`, `{"type":"session","gap":"9h","cut":"day"}`,
	}
	inputs := []string{`"input":{"key":"k"}`, `"input":{"key":"late","where":"hour(time) != 4","map":{"late":"hour(time) > 11"}}`, asOf}
	options := []string{`"emit":"all"`, `"emit":"fired","lateness":"7h"`, `"cleanup":"manual"`, `"retention":"12h"`}
	for seed := range len(windows) * len(inputs) * len(options) {
		source := fmt.Sprintf(`{"timezone":"America/Vancouver","window":%s,%s,%s,%s}`,
			windows[seed%len(windows)], inputs[seed/len(windows)%len(inputs)], options[seed/len(windows)/len(inputs)], openAndClose)
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			f := newOldFixture(t, source)
			writes := tiedWrites{rand.New(rand.NewPCG(uint64(seed), 0)), time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)}
			writes.play(f, 16)
			version, before := f.status().Version, f.rows(nil)
			f.upgrade()

			isLive := func(r row.Row) bool { return r.Phase != row.Final }
			equal(t, "the edition", f.Spec().Rules.Latest().Edition, rules.Current)
			equal(t, "the rows of the old version", f.rows(&version), before)
			equal(t, "the final rows", slices.DeleteFunc(f.rows(nil), isLive), slices.DeleteFunc(before, isLive))
			equal(t, "at most one commit", f.status().Version <= version+1, true)
			writes.play(f, 12)
			f.checkSound()
			if f.Reader().Floor() == 0 {
				equal(t, "a fork's version", f.forkAs("fork", source).status().Version, f.status().Version)
			}
		})
	}
}

func TestUpgradeWithNoFinalRowsGivesWhatANewJobDoes(t *testing.T) {
	for seed, settings := range []string{
		vancouverDays + `,"input":{"key":"k"},` + openAndClose,
		`"timezone":"America/Vancouver","window":{"type":"session","gap":"9h","cut":"day"},` + openAndClose,
		vancouverDays + `,` + pricedHours + `,"join":{"type":"asof","left":"l","right":"r"}`,
		`"timezone":"America/Vancouver"`,
	} {
		source := `{"lateness":"1000d",` + settings + `}`
		upgraded, fresh := newOldFixture(t, source), newFixture(t, source)
		for _, f := range []*fixture{upgraded, fresh} {
			writes := tiedWrites{rand.New(rand.NewPCG(uint64(seed), 1)), time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)}
			writes.play(f, 20)
		}
		equal(t, "the old rows differ", slices.Equal(upgraded.shown(), fresh.shown()), false)
		upgraded.upgrade()
		equal(t, "the rows", upgraded.rows(nil), fresh.rows(nil))
	}
}

// The upgrade of a job that does not fit in memory stores cold state in many transactions.
func TestAnUpgradeThatSpillsSurvivesACrashAtAnyStep(t *testing.T) {
	const source = `{"input":{"key":"k","time_unit":"ms"},"window":{"type":"tumbling","size":"10s"},` + openAndClose + `}`
	f := newOldFixture(t, source)
	for batch := range 4 {
		var lines []string
		for i := range 2500 {
			id := batch*2500 + i
			lines = append(lines, fmt.Sprintf(`{"id":"%d","k":"k%d","time":%d,"v":"%0200d"}`, id, id%50, id/100, id))
		}
		f.post(lines...)
	}
	check(t, f.registry.Close())
	path := f.writer.File().Path
	var copies [][]byte
	f.config = Config{MaxMemory: 1 << 20, sizes: cold.DefaultSizes, Faults: func(step string) error {
		if step != "committed" {
			return nil
		}
		content, err := os.ReadFile(path)
		copies = append(copies, content)
		return err
	}}
	f.open()
	want := f.everything()
	equal(t, "the upgrade took a version", f.status().Version, 5)
	check(t, f.registry.Close())
	equal(t, "it took several transactions", len(copies) > 4, true)
	f.config.Faults = nil
	for i := 0; i < len(copies); i += longtest.Size(3, 1) {
		check(t, os.WriteFile(path, copies[i], 0o600))
		f.open()
		equal(t, fmt.Sprint("what it reads after transaction ", i), f.everything(), want)
		check(t, f.registry.Close())
	}
	f.open()
	f.verify()
}
