package errata_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/errata-stream/errata"
)

func TestFilterSelectsRows(t *testing.T) {
	job := createJob(t, openDB(t), sumSpec)
	put(t, job, reading{"a", "x", 1, "1"}, reading{"b", "y", 1, "2"})
	put(t, job, reading{"c", "x", 11, "3"}, reading{"a", "x", 1, "4"})
	for want, filter := range map[string]errata.Filter{
		`x@0={"sum":4} x@10={"sum":3}`:               {Key: []string{"x"}},
		`x@10={"sum":3}`:                             {From: new(seconds(10))},
		`x@0={"sum":4} y@0={"sum":2}`:                {To: new(seconds(10))},
		`x@0={"sum":1} y@0={"sum":2}`:                {AsOf: new(uint64(1))},
		`x@0={"sum":4} y@0={"sum":2} x@10={"sum":3}`: {From: new(seconds(-1 << 60)), To: new(seconds(1 << 60))},
		``: {To: new(time.Time{})},
	} {
		equal(t, "the rows", rows(t, job, filter), want)
	}
	for field, filter := range map[string]errata.Filter{
		"key": {Key: []string{"x", "y"}}, "to": {From: new(seconds(2)), To: new(seconds(1))}, "phase": {Phase: "shut"}, "as_of": {AsOf: new(uint64(3))},
	} {
		_, err := drain(job.Results(filter).All(t.Context()))
		equal(t, "the field", refused(t, err, errata.CodeInvalidRequest).Field, field)
	}
}

// checkList asserts that a list has some items, that its pages have the same ones, and that a
// loop over it can be left early.
func checkList[T any](t *testing.T, list errata.List[T], items int) {
	t.Helper()
	all := collect(t, list.All(t.Context()))
	equal(t, "the items", len(all), items)
	var paged []T
	cursor := ""
	for range items {
		page, err := list.Page(t.Context(), cursor, 1)
		check(t, err)
		paged = append(paged, page.Items...)
		cursor = page.Next
	}
	if cursor != "" || !reflect.DeepEqual(paged, all) {
		t.Errorf("the pages have %v and end at %q, and the list has %v", paged, cursor, all)
	}
	for _, err := range list.All(t.Context()) {
		check(t, err)
		break
	}
	_ = refused(t, errorOf(list.Page(t.Context(), "nonsense", 1)), errata.CodeInvalidRequest)
	_ = refused(t, errorOf(list.Page(t.Context(), "", 0)), errata.CodeInvalidRequest)
}

func TestEveryListHasPages(t *testing.T) {
	job := createJob(t, openDB(t), sumSpec)
	check(t, errorOf(job.AdvanceWatermark(t.Context(), seconds(10), plain)))
	put(t, job, reading{"late", "x", 1, "1"}, reading{"later", "x", 2, "1"})
	put(t, job, reading{"a", "x", 11, "1"}, reading{"b", "x", 12, "1"}, reading{"c", "x", 13, "1"}, reading{"d", "y", 11, "1"})
	check(t, errorOf(job.Retract(t.Context(), errata.Retraction{ID: "c"}, plain)))
	window := errata.Window{Key: []string{"x"}, Start: seconds(10), End: seconds(20)}
	checkList(t, job.Results(errata.Filter{}), 2)
	checkList(t, job.Members(window, errata.MemberOptions{}), 2)
	checkList(t, job.Members(window, errata.MemberOptions{AsOf: new(uint64(3))}), 3)
	checkList(t, job.Events(), 3)
	checkList(t, job.EventHistory("c"), 2)
	checkList(t, job.RowHistory(errata.HistoryFilter{}), 3)
	checkList(t, job.Refused(), 2)
	equal(t, "the last change", collect(t, job.EventHistory("c").All(t.Context()))[1].Op, errata.OpRetract)
}

func TestLongListsAreOfOneVersionWhileTheLoopWrites(t *testing.T) {
	const count = 12_000
	job := createJob(t, openDB(t), sumSpec)
	var events []reading
	for i := range count {
		events = append(events, reading{fmt.Sprint("own", i), fmt.Sprint(i), 1, "1"}, reading{fmt.Sprint("shared", i), "x", 11, "1"})
	}
	put(t, job, events...)
	seen := 0
	for _, err := range job.Results(errata.Filter{}).All(t.Context()) {
		check(t, err)
		if seen == 0 {
			put(t, job, reading{"new row", "z", 21, "1"})
		}
		seen++
	}
	equal(t, "the rows", seen, count+1)
	seen = 0
	window := errata.Window{Key: []string{"x"}, Start: seconds(10), End: seconds(20)}
	for _, err := range job.Members(window, errata.MemberOptions{}).All(t.Context()) {
		check(t, err)
		if seen == 0 {
			put(t, job, reading{"new member", "x", 19, "1"})
		}
		seen++
	}
	equal(t, "the members", seen, count)

	// The first commit is far larger than one read of the changelog.
	var sizes []int
	for _, commit := range collect(t, job.Changelog(t.Context(), errata.ChangelogOptions{})) {
		sizes = append(sizes, len(commit.Changes))
	}
	equal(t, "the commits", fmt.Sprint(sizes), fmt.Sprint([]int{count + 1, 1, 1}))
}

func TestRowsWithoutAWindowNameTheirEvents(t *testing.T) {
	job := createJob(t, openDB(t), errata.Spec{Inputs: map[string]errata.InputSpec{"only": {}}})
	put(t, job, reading{"a", "x", 1, "1"})
	equal(t, "the IDs", fmt.Sprint(collect(t, job.Results(errata.Filter{}).All(t.Context()))[0].IDs), "[only:a]")
	for _, id := range []string{"a", "only:a"} {
		event, err := job.Event(t.Context(), id)
		check(t, err)
		equal(t, "the event", event.ID, "only:a")
	}
	_ = refused(t, errorOf(job.Event(t.Context(), "b")), errata.CodeNotFound)
}

func TestQuery(t *testing.T) {
	job := createJob(t, openDB(t), sumSpec)
	put(t, job, reading{"a", "x", 1, "1"}, reading{"b", "y", 12, "2"}, reading{"c", "y", 23, "0"})
	for want, query := range map[string]errata.Query{
		`[] {"sum":3} 0;`:                  {},
		`[x] {"sum":1} 0;[y] {"sum":2} 0;`: {GroupBy: []string{"k"}},
		`[] {"top":0} 0;`:                  {From: new(seconds(20)), Aggregates: errata.AggregateSpecs{{Name: "top", Fn: "max", Field: "v"}}},
		`[] {"q":null} 1;`:                 {Key: []string{"y"}, Aggregates: json.RawMessage(` {"q":{"fn":"custom","init":1,"step":"acc / v"}}`)},
	} {
		result, err := job.Query(t.Context(), query)
		check(t, err)
		got := ""
		for _, row := range result.Rows {
			got += fmt.Sprintf("%v %s %d;", row.Key, row.Values, len(row.Errors))
		}
		equal(t, "the groups", got, want)
	}
	_ = refused(t, errorOf(job.Query(t.Context(), errata.Query{Aggregates: json.RawMessage(`{"a":`)})), errata.CodeInvalidSpec)
}

func describeCommits(commits []errata.Commit) string {
	var described []string
	for _, commit := range commits {
		text := fmt.Sprint(commit.Version)
		for _, change := range commit.Changes {
			text += " " + string(change.Op)
		}
		if commit.Snapshot {
			text += " (snapshot)"
		}
		described = append(described, text)
	}
	return strings.Join(described, ", ")
}

func TestChangelogResumes(t *testing.T) {
	job := createJob(t, openDB(t), sumSpec)
	read := func(options errata.ChangelogOptions) string {
		return describeCommits(collect(t, job.Changelog(t.Context(), options)))
	}
	equal(t, "a new job", read(errata.ChangelogOptions{}), "")
	put(t, job, reading{"a", "x", 1, "1"})
	put(t, job, reading{"b", "x", 1, "1"}, reading{"c", "y", 1, "1"})
	check(t, errorOf(job.Retract(t.Context(), errata.Retraction{ID: "c"}, plain)))
	var first errata.Commit
	for commit, err := range job.Changelog(t.Context(), errata.ChangelogOptions{}) {
		check(t, err)
		first = commit
		break
	}
	equal(t, "all", read(errata.ChangelogOptions{}), "1 insert, 2 update insert, 3 delete")
	equal(t, "resumed", read(errata.ChangelogOptions{After: first.Position, Snapshot: true}), "2 update insert, 3 delete")
	equal(t, "one key", read(errata.ChangelogOptions{Key: []string{"y"}}), "1, 2 insert, 3 delete")
	equal(t, "a snapshot", read(errata.ChangelogOptions{Snapshot: true}), "3 insert (snapshot)")
	equal(t, "from the latest", read(errata.ChangelogOptions{After: status(t, job).Position}), "")
	for after, code := range map[string]errata.Code{"4": errata.CodeCursorExpired, "1@other": errata.CodeCursorExpired, "x": errata.CodeInvalidRequest} {
		_ = refused(t, errorOf(drain(job.Changelog(t.Context(), errata.ChangelogOptions{After: after}))), code)
	}
}

func TestChangelogFollowsUntilItIsEnded(t *testing.T) {
	for _, want := range []error{context.Canceled, errata.ErrClosed, errata.CodeUnknownJob} {
		db := openDB(t)
		job := createJob(t, db, sumSpec)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		end := map[error]func(){
			context.Canceled:      cancel,
			errata.ErrClosed:      func() { _ = db.Close() },
			errata.CodeUnknownJob: func() { _ = db.DeleteJob(ctx, "j") },
		}[want]
		var commits []errata.Commit
		var ended error
		for commit, err := range job.Changelog(ctx, errata.ChangelogOptions{Snapshot: true, Follow: true}) {
			if err != nil {
				ended = err
				continue
			}
			commits = append(commits, commit)
			if commit.Version == 2 {
				time.AfterFunc(time.Millisecond, end)
				continue
			}
			time.AfterFunc(time.Millisecond, func() { _, _ = job.Put(ctx, reading{fmt.Sprint(commit.Version), "x", 1, "1"}, plain) })
		}
		equal(t, "the commits", describeCommits(commits), "0 (snapshot), 1 insert, 2 update")
		if !errors.Is(ended, want) {
			t.Errorf("the changelog ended with %v, want %v", ended, want)
		}
	}
}
