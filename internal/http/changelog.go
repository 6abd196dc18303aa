package http

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// positionHeader names the version that an answer is of, together with the job's incarnation.
const positionHeader = "Errata-Position"

// maxChangelogPageBytes ends a page at the next commit, whatever its limit.
const maxChangelogPageBytes = 16 << 20

func (s *server) GetChangelog(w http.ResponseWriter, r *http.Request, name string, p gen.GetChangelogParams) {
	if p.Format != nil && !p.Format.Valid() {
		s.fail(w, r, badParameter("format", "must be sse or json"))
		return
	}
	if value(p.Format) != gen.GetChangelogParamsFormatJSON {
		if err := s.streamChangelog(w, r, name, &p); err != nil {
			s.fail(w, r, err)
		}
		return
	}
	serveJob(s, w, r, name, p, func(job *errata.Job) error {
		listing := s.budgets.listings.newReservation(name)
		if err := listing.take(r.Context(), 1); err != nil {
			return err
		}
		defer listing.release()
		return respondChangelog(w, bridge.Get(job).Changelog(), &p)
	})
}

// startAfter returns the version that a request wants the changes after.
func startAfter(changelog bridge.Changelog, p *gen.GetChangelogParams) (uint64, error) {
	switch {
	case value(p.LastEventID) != "":
		// A browser sends this by itself, and cannot be asked to correct it. So one that cannot
		// be read counts as expired, which has a stream start again from a snapshot.
		version, err := changelog.ParsePosition("Last-Event-ID", *p.LastEventID)
		if err != nil && faultOf(err).Code == fault.InvalidRequest {
			expired := *faultOf(err)
			expired.Code = fault.CursorExpired
			return 0, &expired
		}
		return version, err
	case value(p.Cursor) != "":
		return changelog.ParsePosition("cursor", *p.Cursor)
	}
	return changelog.ParsePosition("after", cmp.Or(value(p.After), "0"))
}

// respondChangelog answers with one page of whole commits in JSON.
func respondChangelog(w http.ResponseWriter, changelog bridge.Changelog, p *gen.GetChangelogParams) error {
	if value(p.Snapshot) {
		return badParameter("snapshot", "is for streams: read /results, and go on after its position")
	}
	limit, err := pageLimit(p.Limit)
	if err != nil {
		return err
	}
	prefix, err := changelog.KeyPrefix(value(p.Key))
	if err != nil {
		return err
	}
	after, err := startAfter(changelog, p)
	if err != nil {
		return err
	}
	latest, _, err := changelog.Watch()
	if err != nil {
		return err
	}
	page := commitPage{prefix: prefix, text: []byte{'['}, last: after, through: min(latest, after+uint64(limit)), maxChanges: maxChanges(p.MaxChanges)}
	if err := page.fill(changelog); err != nil {
		return err
	}
	body := gen.ChangelogPage{Commits: append(page.text, ']'), Position: changelog.Position(page.last)}
	if page.last < latest {
		body.Next = &body.Position
	}
	w.Header().Set(positionHeader, body.Position)
	return respond(w, http.StatusOK, body)
}

// commitPage builds a JSON array of commits.
type commitPage struct {
	prefix  row.Key // Only the changes whose key starts with it are written.
	through uint64  // It is the last version that is wanted.
	text    []byte  // It is the array so far, without its closing bracket.
	last    uint64  // It is the version of the last commit that is whole in text.
	// maxChanges is the most that are written of one commit, and changes counts those that the last one has had.
	maxChanges, changes int
	inCommit            bool // It says that text ends in the middle of a commit.
}

// fill adds the commits after the last one until the page is full.
func (p *commitPage) fill(changelog bridge.Changelog) error {
	at := bridge.After(p.last)
	for !p.full() {
		entries, next, err := changelog.Read(at)
		if err != nil {
			return err
		}
		for i := range entries {
			if p.full() {
				break
			}
			p.add(&entries[i])
		}
		at = next
		if p.inCommit && p.changes > p.maxChanges { // The rest of the commit is not read.
			p.end(next.Version)
			at = bridge.After(p.last)
		}
	}
	return nil
}

func (p *commitPage) full() bool {
	return !p.inCommit && (p.last == p.through || len(p.text) >= maxChangelogPageBytes)
}

// separate writes the comma before an element, unless that is the first of its array.
func (p *commitPage) separate() {
	if p.text[len(p.text)-1] != '[' {
		p.text = append(p.text, ',')
	}
}

// add writes an entry, which may begin a commit, end one, or both.
func (p *commitPage) add(entry *bridge.Entry) {
	if !p.inCommit {
		p.separate()
		p.text = strconv.AppendUint(append(p.text, `{"version":`...), entry.Version, 10)
		p.text = instant.AppendJSON(append(p.text, `,"watermark":`...), entry.Watermark)
		p.text = entry.Stamp.AppendFields(p.text)
		p.text = append(p.text, `,"changes":[`...)
	}
	for i := range entry.Changes {
		if !entry.Changes[i].Key.HasPrefix(p.prefix) {
			continue
		}
		p.changes++
		if p.changes <= p.maxChanges {
			p.separate()
			p.text = entry.Changes[i].AppendJSON(p.text)
		}
	}
	p.inCommit = true
	if entry.Ends {
		p.end(entry.Version)
	}
}

// end writes the end of a commit.
func (p *commitPage) end(version uint64) {
	p.text = append(p.text, ']')
	if p.changes > p.maxChanges {
		p.text = append(p.text, `,"truncated":true`...)
	}
	p.text = append(p.text, '}')
	p.last = version
	p.inCommit = false
	p.changes = 0
}
