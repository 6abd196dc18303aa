package http

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
)

// positionHeader names the version that an answer is of, together with the job's incarnation.
const positionHeader = "Errata-Position"

// maxChangelogPageBytes ends a page at the next commit, whatever its limit.
const maxChangelogPageBytes = 16 << 20

func (s *server) GetChangelog(w http.ResponseWriter, r *http.Request, name string, p gen.GetChangelogParams) {
	if p.Format != nil && !p.Format.Valid() {
		s.fail(w, r, badParameter("format", "must be sse or json"))
	} else if value(p.Format) == gen.GetChangelogParamsFormatJSON {
		serveJob(s, w, r, name, p, func(j *job.Job) error {
			return within(s.budgets.listings, r, name, func() error { return respondChangelog(w, j, &p) })
		})
	} else if err := s.streamChangelog(w, r, name, &p); err != nil {
		s.fail(w, r, err)
	}
}

// startAfter returns the version that a request wants the changes after.
func startAfter(j *job.Job, p *gen.GetChangelogParams) (version uint64, err error) {
	name, text := "after", value(p.After)
	code := fault.InvalidRequest
	switch {
	case value(p.LastEventID) != "": // a browser's own, which it cannot be asked to correct
		name, text, code = "Last-Event-ID", *p.LastEventID, fault.CursorExpired
	case value(p.Cursor) != "":
		name, text = "cursor", *p.Cursor
	case text == "":
		text = "0"
	}
	number, incarnation, named := strings.Cut(text, "@")
	if version, err = strconv.ParseUint(number, 10, 64); err != nil {
		return 0, fault.InField(code, name, `%s is not a version, or a position such as "7@c41f09e2"`, fault.Quote(text))
	}
	latest, _, err := j.Reader().Watch()
	switch {
	case err != nil:
	case named && incarnation != j.Incarnation():
		err = fault.InField(fault.CursorExpired, name, "%s is of another job, or of one since deleted: "+
			"start again from a snapshot", fault.Quote(text))
	case version < j.Reader().Floor():
		err = fault.InField(fault.CursorExpired, name, "retention has deleted the changes up to version %d: "+
			"start again from a snapshot", j.Reader().Floor())
	case version > latest:
		err = fault.InField(fault.CursorExpired, name, "version %d is past the latest, %d: start again from a snapshot", version, latest)
	}
	return version, err
}

func respondChangelog(w http.ResponseWriter, j *job.Job, p *gen.GetChangelogParams) error {
	if value(p.Snapshot) {
		return badParameter("snapshot", "is for streams: read /results, and go on after its position")
	}
	limit, err := pageLimit(p.Limit)
	if err != nil {
		return err
	}
	key, err := keyParameter(j, value(p.Key), 0)
	if err != nil {
		return err
	}
	after, err := startAfter(j, p)
	if err != nil {
		return err
	}
	latest, _, err := j.Reader().Watch()
	if err != nil {
		return err
	}
	page := commitPage{key: key, text: []byte{'['}, last: after, through: min(latest, after+uint64(limit))}
	for at := read.After(after); !page.full(); {
		var entries []read.Entry
		if entries, at, err = j.Reader().Changelog(at); err != nil {
			return err
		}
		for i := 0; i < len(entries) && !page.full(); i++ {
			page.add(&entries[i])
		}
	}
	body := gen.ChangelogPage{Commits: append(page.text, ']'), Position: j.EventID(page.last)}
	if page.last < latest {
		body.Next = &body.Position
	}
	w.Header().Set(positionHeader, body.Position)
	return respond(w, http.StatusOK, body)
}

// commitPage is a JSON array of commits in the making.
type commitPage struct {
	key           row.Key
	text          []byte
	last, through uint64 // the last whole commit, and the last that is wanted
	inCommit      bool
}

func (p *commitPage) full() bool {
	return !p.inCommit && (p.last == p.through || len(p.text) >= maxChangelogPageBytes)
}

func (p *commitPage) separate() {
	if p.text[len(p.text)-1] != '[' {
		p.text = append(p.text, ',')
	}
}

func (p *commitPage) add(entry *read.Entry) {
	if !p.inCommit {
		p.separate()
		p.text = strconv.AppendUint(append(p.text, `{"version":`...), entry.Version, 10)
		p.text = append(instant.AppendJSON(append(p.text, `,"watermark":`...), entry.Watermark), `,"changes":[`...)
	}
	for i := range entry.Changes {
		if c := &entry.Changes[i]; c.Key.HasPrefix(p.key) {
			p.separate()
			p.text = c.AppendJSON(p.text)
		}
	}
	if p.inCommit = !entry.Ends; entry.Ends {
		p.text, p.last = append(p.text, "]}"...), entry.Version
	}
}
