package http

import (
	"math/bits"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/stamp"
)

// Every stream reads the changelog from disk at its own pace, so none can slow the job's writer.
// Streams that keep up ask for the same offsets. A feed therefore caches each piece that it has
// rendered, and a thousand streams cost one read and one rendering.

// These limit the cache of one feed.
const (
	maxFeedPieces = 256
	maxFeedBytes  = 8 << 20
)

// piece is what one read of the changelog returns, rendered as server-sent events. The first
// stream that asks for it fills it in, and it never changes afterwards.
type piece struct {
	once   sync.Once
	text   []byte
	frames []frame       // They say where each event of the text ends.
	next   bridge.Offset // The next piece starts here.
	err    error
	// users counts the streams that have the piece, and the feed while it caches it.
	users atomic.Int32
}

// frame describes one event of a piece, for the streams that want only some keys.
type frame struct {
	end int // It is the offset in the piece's text at which the event ends.
	// key is that of a change's row.
	key row.Key
	// marker is nil for a change.
	marker *commitMarker
}

func appendChangeFrame(dst []byte, change *row.Change, windows *row.WindowTexts) []byte {
	dst = append(dst, "event: change\ndata: "...)
	dst = change.AppendJSONWith(dst, windows)
	return append(dst, "\n\n"...)
}

// commitMarker is the event that ends a commit.
type commitMarker struct {
	version   uint64
	watermark int64
	stamp     stamp.Stamp
	changes   int // It counts the changes that the stream was sent for the commit.
	snapshot  bool
}

func appendCommitFrame(dst []byte, changelog bridge.Changelog, marker commitMarker) []byte {
	dst = append(dst, "event: commit\nid: "...)
	dst = append(dst, changelog.Position(marker.version)...)
	dst = strconv.AppendUint(append(dst, "\ndata: {\"version\":"...), marker.version, 10)
	dst = instant.AppendJSON(append(dst, `,"watermark":`...), marker.watermark)
	dst = strconv.AppendInt(append(dst, `,"changes":`...), int64(marker.changes), 10)
	dst = marker.stamp.AppendFields(dst)
	if marker.snapshot {
		dst = append(dst, `,"snapshot":true`...)
	}
	return append(dst, "}\n\n"...)
}

// allocate makes about the room that entries take once rendered, which saves most of the copying.
func (p *piece) allocate(entries []bridge.Entry) {
	const frameBytes, idBytes = 320, 16 // These are estimates of all that is not a key or a value.
	frames := len(entries)
	size := 0
	for _, entry := range entries {
		frames += len(entry.Changes)
		for i := range entry.Changes {
			c := &entry.Changes[i]
			size += 2*len(c.Key) + len(c.Before.Values) + len(c.After.Values) + idBytes*len(c.Cause)
		}
	}
	p.text = newBuffer(1 << bits.Len(uint(size+frames*frameBytes)))
	p.frames = make([]frame, 0, frames)
}

// release ends one use of a piece. Its memory is used again after the last.
func (p *piece) release() {
	if p.users.Add(-1) == 0 {
		recycle(p.text)
	}
}

// render reads the piece at an offset and fills it in.
func (p *piece) render(changelog bridge.Changelog, at bridge.Offset) {
	var entries []bridge.Entry
	entries, p.next, p.err = changelog.Read(at)
	p.allocate(entries)
	var windows row.WindowTexts
	changes := at.Index // The piece may start in the middle of a commit.
	for _, entry := range entries {
		for i := range entry.Changes {
			p.text = appendChangeFrame(p.text, &entry.Changes[i], &windows)
			p.frames = append(p.frames, frame{end: len(p.text), key: entry.Changes[i].Key})
		}
		changes += len(entry.Changes)
		if entry.Ends {
			marker := commitMarker{version: entry.Version, watermark: entry.Watermark, stamp: entry.Stamp, changes: changes}
			p.text = appendCommitFrame(p.text, changelog, marker)
			p.frames = append(p.frames, frame{end: len(p.text), marker: &marker})
			changes = 0
		}
	}
}

// feed caches the recent pieces of one job's changelog, for as long as the job has streams.
type feed struct {
	changelog bridge.Changelog
	streams   int // It counts the streams that use the feed, and is guarded by feeds.mu.

	mu       sync.Mutex
	pieces   map[bridge.Offset]*piece // It includes the pieces that are still being rendered.
	rendered []bridge.Offset          // It lists the finished pieces, oldest first.
	bytes    int                      // It is the memory that the finished pieces take.
}

// pieceAt returns the piece at an offset whose version exists. The caller must release it.
func (f *feed) pieceAt(at bridge.Offset) *piece {
	f.mu.Lock()
	p := f.pieces[at]
	if p == nil {
		p = new(piece)
		p.users.Store(1)
		f.pieces[at] = p
	}
	p.users.Add(1)
	f.mu.Unlock()
	p.once.Do(func() {
		p.render(f.changelog, at)
		f.keep(at, p)
	})
	return p
}

// keep counts a piece that has been rendered, and evicts the oldest ones to make room for it. A
// piece that failed is dropped, so that the next stream tries again.
func (f *feed) keep(at bridge.Offset, p *piece) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p.err != nil {
		delete(f.pieces, at)
		return
	}
	f.rendered = append(f.rendered, at)
	f.bytes += cap(p.text)
	for len(f.rendered) > 1 && (len(f.rendered) > maxFeedPieces || f.bytes > maxFeedBytes) {
		oldest := f.rendered[0]
		f.rendered = f.rendered[1:]
		f.bytes -= cap(f.pieces[oldest].text)
		f.pieces[oldest].release()
		delete(f.pieces, oldest)
	}
}

// feeds is the feed of each job that has streams. Its zero value is ready to use.
type feeds struct {
	mu    sync.Mutex
	byJob map[bridge.Changelog]*feed
}

// join returns a job's feed for one more stream, which must leave it again.
func (all *feeds) join(changelog bridge.Changelog) *feed {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byJob == nil {
		all.byJob = map[bridge.Changelog]*feed{}
	}
	f := all.byJob[changelog]
	if f == nil {
		f = &feed{changelog: changelog, pieces: map[bridge.Offset]*piece{}}
		all.byJob[changelog] = f
	}
	f.streams++
	return f
}

// leave drops a feed once its last stream has left.
func (all *feeds) leave(f *feed) {
	all.mu.Lock()
	defer all.mu.Unlock()
	f.streams--
	if f.streams == 0 {
		delete(all.byJob, f.changelog)
	}
}
