package http

import (
	"context"
	"net/http"
	"time"

	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/stamp"
)

const (
	eventStream    = "text/event-stream"
	heartbeatEvery = 15 * time.Second
)

// stream sends one client a job's changelog as server-sent events.
type stream struct {
	w         http.ResponseWriter
	client    context.Context // It ends when the client leaves.
	running   context.Context // It ends when the server begins to stop.
	changelog bridge.Changelog
	prefix    row.Key // Only the changes whose key starts with it are sent.

	after    uint64       // It is the version that the stream starts after, unless it starts with a snapshot.
	snapshot bool         // It says that the stream starts with the current rows.
	reset    *fault.Error // It says why the client gets a snapshot in place of the position it asked for.

	// A stream with a prefix copies what it wants of each piece into text, and counts in changes
	// what it has sent since the last commit's marker.
	text    []byte
	changes int
}

// streamChangelog serves server-sent events. A browser gives up for good on any status but 200.
// So a failure that will pass gets a stream that ends at once, and the browser connects again.
func (s *server) streamChangelog(w http.ResponseWriter, r *http.Request, name string, p *gen.GetChangelogParams) error {
	st, err := s.newStream(w, r, name, p)
	if err != nil && retryable(faultOf(err)) {
		return beginStream(w)
	}
	if err != nil {
		return err
	}
	slot := s.budgets.streams.newReservation(name)
	if err := slot.take(r.Context(), 1); err != nil {
		return beginStream(w)
	}
	defer slot.release()
	listing := s.budgets.listings.newReservation(name)
	defer listing.release()
	if st.snapshot {
		if err := listing.take(r.Context(), 1); err != nil {
			return beginStream(w)
		}
	}
	subscription := st.changelog.Subscribe()
	defer subscription.Close()
	err = st.start()
	listing.release()
	if err == nil {
		f := s.feeds.join(st.changelog.Shared())
		defer s.feeds.leave(f)
		err = st.follow(f, subscription, listing)
	}
	if err != nil && faultOf(err).Code != fault.Internal {
		return nil // The job has gone or stopped. The client learns why when it connects again.
	}
	return err
}

// newStream works out what a request asks for, and sends nothing yet.
func (s *server) newStream(w http.ResponseWriter, r *http.Request, name string, p *gen.GetChangelogParams) (*stream, error) {
	if err := checkQuery[gen.GetChangelogParams](r); err != nil {
		return nil, err
	}
	if p.MaxChanges != nil {
		return nil, badParameter("max_changes", "is for format=json: a stream has whole commits")
	}
	if err := awaitRecovery(r.Context(), s.DB, name); err != nil {
		return nil, err
	}
	job, err := s.DB.Job(detached(r), name)
	if err != nil {
		return nil, err
	}
	st := &stream{w: w, client: r.Context(), running: s.running, changelog: bridge.Get(job).Changelog()}
	st.prefix, err = st.changelog.KeyPrefix(value(p.Key))
	if err != nil {
		return nil, err
	}
	if value(p.Snapshot) && value(p.LastEventID) == "" {
		st.snapshot = true
		return st, nil
	}
	st.after, err = startAfter(st.changelog, p)
	if err != nil && faultOf(err).Code == fault.CursorExpired {
		st.reset = faultOf(err)
		st.snapshot = true
		return st, nil
	}
	return st, err
}

// beginStream sends the headers of a stream, and tells a browser how soon to connect again.
func beginStream(w http.ResponseWriter) error {
	header := w.Header()
	header.Set("Content-Type", eventStream)
	header.Set("Cache-Control", "no-cache")
	header.Set("X-Accel-Buffering", "no")
	return sendNow(w, []byte("retry: 1000\n\n"))
}

// sendNow sends text and flushes it.
func sendNow(w http.ResponseWriter, text []byte) error {
	if err := send(w, text); err != nil {
		return err
	}
	if err := http.NewResponseController(w).Flush(); err != nil {
		return errGone
	}
	return nil
}

// start sends all that comes before the commits: the headers, and any reset and snapshot.
func (st *stream) start() error {
	if !st.snapshot {
		st.w.Header().Set(positionHeader, st.changelog.Position(st.after))
		return beginStream(st.w)
	}
	if err := beginStream(st.w); err != nil {
		return err
	}
	if st.reset != nil {
		if err := st.sendReset(); err != nil {
			return err
		}
	}
	return st.sendSnapshot()
}

// sendReset tells the client to drop the rows that it has.
func (st *stream) sendReset() error {
	data, err := marshal(gen.Reset{Code: string(st.reset.Code), Detail: st.reset.Detail})
	if err != nil {
		return err
	}
	text := append([]byte("event: reset\ndata: "), data...)
	return sendNow(st.w, append(text, '\n'))
}

// sendSnapshot sends the emitted rows as one commit, and has the stream go on after its version.
func (st *stream) sendSnapshot() error {
	rows, err := st.changelog.Snapshot(st.client, st.prefix)
	if err != nil {
		return err
	}
	marker := commitMarker{version: rows.Version, watermark: rows.Watermark, stamp: stamp.None, snapshot: true}
	var text []byte
	var windows row.WindowTexts
	for some, err := range rows.All {
		if err != nil {
			return err
		}
		if st.running.Err() != nil {
			return errGone
		}
		text = text[:0]
		for _, r := range some {
			text = appendChangeFrame(text, &row.Change{Identity: r.Identity, After: r.Image}, &windows)
		}
		if err := sendNow(st.w, text); err != nil {
			return err
		}
		marker.changes += len(some)
	}
	st.after = rows.Version
	return sendNow(st.w, appendCommitFrame(nil, st.changelog, marker))
}

// follow sends the commits as they come, until the client leaves or the server stops. listing is taken
// for each snapshot that a migration or an erasure makes necessary.
func (st *stream) follow(f *feed, subscription *bridge.Subscription, listing *reservation) error {
	heartbeat := time.NewTicker(heartbeatEvery)
	defer heartbeat.Stop()
	// A write to a client that does not read must not outlast the server.
	stop := context.AfterFunc(st.running, func() {
		_ = http.NewResponseController(st.w).SetWriteDeadline(time.Now().Add(time.Second))
	})
	defer stop()
	at := bridge.After(st.after)
	for st.running.Err() == nil {
		subscription.Delivered(at.Version - 1)
		latest, news, err := st.changelog.Watch()
		if err != nil {
			return err
		}
		if at.Version <= latest {
			at, err = st.sendNext(f, at, listing)
			if err != nil {
				return err
			}
			continue
		}
		select {
		case <-news:
		case <-heartbeat.C:
			if err := sendNow(st.w, []byte(": heartbeat\n\n")); err != nil {
				return err
			}
		case <-st.client.Done():
			return nil
		case <-st.running.Done():
		}
	}
	return nil
}

// sendNext sends the piece at an offset or, if the changelog has been cut off there, a reset and a snapshot. It
// returns where to go on.
func (st *stream) sendNext(f *feed, at bridge.Offset, listing *reservation) (bridge.Offset, error) {
	p := f.pieceAt(at)
	defer p.release()
	cut := st.changelog.CheckUnbroken(at.Version - 1) // The feed may have rendered the piece before the cut.
	if cut == nil {
		return p.next, st.sendPiece(p)
	}
	if faultOf(cut).Code != fault.CursorExpired {
		return at, cut
	}
	if err := listing.take(st.client, 1); err != nil {
		return at, err
	}
	defer listing.release()
	st.reset = faultOf(cut)
	st.changes = 0
	if err := st.sendReset(); err != nil {
		return at, err
	}
	err := st.sendSnapshot()
	return bridge.After(st.after), err
}

// sendPiece sends the changes of a piece that the stream wants, and the marker of every commit.
func (st *stream) sendPiece(p *piece) error {
	if p.err != nil {
		return p.err
	}
	if st.prefix == "" {
		return sendNow(st.w, p.text)
	}
	st.text = st.text[:0]
	start := 0
	for _, f := range p.frames {
		switch {
		case f.marker != nil: // The piece's own marker counts the changes of all keys.
			marker := *f.marker
			marker.changes = st.changes
			st.text = appendCommitFrame(st.text, st.changelog, marker)
			st.changes = 0
		case f.key.HasPrefix(st.prefix):
			st.text = append(st.text, p.text[start:f.end]...)
			st.changes++
		}
		start = f.end
	}
	return sendNow(st.w, st.text)
}
