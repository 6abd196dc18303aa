package http

import (
	"context"
	"net/http"
	"time"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
)

const (
	eventStream    = "text/event-stream"
	heartbeatEvery = 15 * time.Second
)

// stream is one client's changelog.
type stream struct {
	w       http.ResponseWriter
	job     *job.Job
	key     row.Key
	changes int // sent since the last marker, if there is a key
	text    []byte
}

// streamChangelog serves server-sent events. A browser gives up for good on any
// status but 200, so a trouble that will pass gets a stream that ends at once.
func (s *server) streamChangelog(w http.ResponseWriter, r *http.Request, name string, p *gen.GetChangelogParams) error {
	st := &stream{w: w}
	after, snapshot, err := s.prepareStream(st, r, name, p)
	var reset *fault.Error
	if err != nil {
		if reset = fault.From(err); retryable(reset) {
			return st.begin()
		} else if reset.Code != fault.CursorExpired {
			return err
		}
	}
	snapshot = snapshot || reset != nil
	place, listing := lease{budget: s.budgets.streams, job: name}, lease{budget: s.budgets.listings, job: name}
	defer place.release()
	defer listing.release()
	if place.take(r.Context(), 1) != nil || snapshot && listing.take(r.Context(), 1) != nil {
		return st.begin()
	}
	if !snapshot {
		w.Header().Set(positionHeader, st.job.EventID(after))
	}
	subscription := st.job.Reader().Audience.Subscribe()
	defer subscription.Close()
	if err = st.begin(); err == nil && reset != nil {
		err = st.sendReset(reset)
	}
	if err == nil && snapshot {
		after, err = st.sendSnapshot(r.Context(), s.running)
		listing.release()
	}
	if err == nil {
		err = s.follow(r.Context(), st, subscription, read.After(after))
	}
	if err != nil && fault.From(err).Code != fault.Internal { // the job went; reconnecting tells why
		return nil
	}
	return err
}

func (s *server) prepareStream(st *stream, r *http.Request, name string, p *gen.GetChangelogParams) (after uint64, snapshot bool, err error) {
	if err := checkQuery[gen.GetChangelogParams](r); err != nil {
		return 0, false, err
	} else if err := s.awaitJobs(r.Context(), name); err != nil {
		return 0, false, err
	} else if st.job, err = s.Jobs.Get(name); err != nil {
		return 0, false, err
	} else if st.key, err = keyParameter(st.job, value(p.Key), 0); err != nil {
		return 0, false, err
	}
	if value(p.Snapshot) && value(p.LastEventID) == "" {
		return 0, true, nil
	}
	after, err = startAfter(st.job, p)
	return after, false, err
}

func (st *stream) begin() error {
	header := st.w.Header()
	header.Set("Content-Type", eventStream)
	header.Set("Cache-Control", "no-cache")
	header.Set("X-Accel-Buffering", "no")
	return st.send([]byte("retry: 1000\n\n"))
}

func (st *stream) send(text []byte) error {
	if err := send(st.w, text); err != nil {
		return err
	} else if http.NewResponseController(st.w).Flush() != nil {
		return errGone
	}
	return nil
}

func (st *stream) sendReset(why *fault.Error) error {
	data, err := marshal(gen.Reset{Code: string(why.Code), Detail: why.Detail})
	if err != nil {
		return err
	}
	return st.send(append(append([]byte("event: reset\ndata: "), data...), '\n'))
}

// sendSnapshot sends the emitted rows as one commit, and returns its version.
func (st *stream) sendSnapshot(request, running context.Context) (uint64, error) {
	filter := row.All
	filter.Key, filter.MinPhase = st.key, st.job.Spec().Emit
	listing, err := st.job.Reader().Results(request, filter, nil)
	if err != nil {
		return 0, err
	}
	var text []byte
	count := 0
	for rows, err := range listing.All() {
		if err != nil {
			return 0, err
		} else if running.Err() != nil {
			return 0, errGone
		}
		for _, r := range rows {
			text = appendChangeFrame(text, &row.Change{Identity: r.Identity, After: r.Image})
		}
		if err := st.send(text); err != nil {
			return 0, err
		}
		text, count = text[:0], count+len(rows)
	}
	return listing.Version, st.send(appendCommitFrame(nil, st.job, listing.Version, listing.Watermark, count, true))
}

// follow sends the changelog from a position until the client or the server goes.
func (s *server) follow(client context.Context, st *stream, subscription *read.Subscription, at read.Position) error {
	f := s.feeds.join(st.job)
	defer s.feeds.leave(f)
	heartbeat := time.NewTicker(heartbeatEvery)
	defer heartbeat.Stop()
	// A write to a client that does not read must not outlast the server.
	defer context.AfterFunc(s.running, func() {
		_ = http.NewResponseController(st.w).SetWriteDeadline(time.Now().Add(time.Second))
	})()
	for s.running.Err() == nil {
		subscription.Delivered(at.Version - 1)
		latest, news, err := st.job.Reader().Watch()
		if err != nil {
			return err
		}
		if at.Version <= latest {
			p := f.at(at)
			if p.err != nil {
				return p.err
			}
			at, err = p.next, st.sendPiece(p)
		} else {
			select {
			case <-news:
			case <-heartbeat.C:
				err = st.send([]byte(": heartbeat\n\n"))
			case <-client.Done():
				return nil
			case <-s.running.Done():
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (st *stream) sendPiece(p *piece) error {
	if st.key == "" {
		return st.send(p.text)
	}
	st.text = st.text[:0]
	start := 0
	for _, f := range p.frames {
		if f.version != 0 {
			st.text, st.changes = appendCommitFrame(st.text, st.job, f.version, f.watermark, st.changes, false), 0
		} else if f.key.HasPrefix(st.key) {
			st.text = append(st.text, p.text[start:f.end]...)
			st.changes++
		}
		start = f.end
	}
	return st.send(st.text)
}
