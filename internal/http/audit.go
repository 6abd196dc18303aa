package http

import (
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/read"
)

func (s *server) GetEventHistory(w http.ResponseWriter, r *http.Request, name, id string, p gen.GetEventHistoryParams) {
	serveJob(s, w, r, name, p, func(j *job.Job) error {
		limit, from, err := paging[uint64](j, "event-history", p.Limit, p.Cursor)
		if err != nil {
			return err
		}
		id, err := eventName(j, p.Input, id)
		if err != nil {
			return err
		}
		list, more, err := j.Reader().EventHistory(r.Context(), id, value(from), limit)
		if err != nil {
			return err
		}
		body := gen.EventHistory{History: make([]gen.EventChange, len(list))}
		for i, change := range list {
			body.History[i] = gen.EventChange{Version: change.Version, Op: gen.EventChangeOpRetract}
			if change.Raw != nil {
				body.History[i].Op, body.History[i].Event = gen.EventChangeOpPut, new(json.RawMessage(change.Raw))
			}
		}
		if more {
			body.Next = encodeCursor(j, "event-history", list[len(list)-1].Seq+1)
		}
		return respond(w, http.StatusOK, body)
	})
}

func (s *server) GetRowHistory(w http.ResponseWriter, r *http.Request, name string, p gen.GetRowHistoryParams) {
	serveJob(s, w, r, name, p, func(j *job.Job) error {
		limit, from, err := paging[read.Position](j, "history", p.Limit, p.Cursor)
		if err != nil {
			return err
		}
		key, err := keyParameter(j, value(p.Key), 0)
		if err != nil {
			return err
		}
		span, err := spanParameters(j, "start", p.Start, "end", p.End)
		if err != nil {
			return err
		}
		list, more, err := j.Reader().RowHistory(key, span, value(from), limit)
		if err != nil {
			return err
		}
		body := gen.RowHistory{Changes: array(list, func(c *read.VersionedChange, dst []byte) []byte {
			dst = c.AppendJSON(dst)
			return append(strconv.AppendUint(append(dst[:len(dst)-1], `,"version":`...), c.Version, 10), '}')
		})}
		if more {
			last := list[len(list)-1]
			body.Next = encodeCursor(j, "history", read.Position{Version: last.Version, Index: last.Index + 1})
		}
		return respond(w, http.StatusOK, body)
	})
}
