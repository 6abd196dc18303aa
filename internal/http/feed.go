package http

import (
	"strconv"
	"sync"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
)

// Every stream reads the changelog from disk, at its own pace, so none can slow the
// writer. Streams that keep up ask for the same positions, and share the pieces.

const (
	maxFeedPieces = 256
	maxFeedBytes  = 8 << 20
)

// piece is a stretch of the changelog as server-sent events.
type piece struct {
	once   sync.Once
	text   []byte
	frames []frame
	next   read.Position
	err    error
}

// frame is one event of a piece: a change, or a commit's marker.
type frame struct {
	end       int // in the text
	key       row.Key
	version   uint64 // 0 for a change
	watermark int64
}

func appendChangeFrame(dst []byte, c *row.Change) []byte {
	return append(c.AppendJSON(append(dst, "event: change\ndata: "...)), "\n\n"...)
}

func appendCommitFrame(dst []byte, j *job.Job, version uint64, watermark int64, changes int, snapshot bool) []byte {
	dst = append(append(dst, "event: commit\nid: "...), j.EventID(version)...)
	dst = strconv.AppendUint(append(dst, "\ndata: {\"version\":"...), version, 10)
	dst = instant.AppendJSON(append(dst, `,"watermark":`...), watermark)
	dst = strconv.AppendInt(append(dst, `,"changes":`...), int64(changes), 10)
	if snapshot {
		dst = append(dst, `,"snapshot":true`...)
	}
	return append(dst, "}\n\n"...)
}

// reserve makes about the room that entries take, which saves most of the copying.
func (p *piece) reserve(entries []read.Entry) {
	const frameBytes, idBytes = 320, 16 // beside keys and values
	frames, size := len(entries), 0
	for _, entry := range entries {
		frames += len(entry.Changes)
		for i := range entry.Changes {
			c := &entry.Changes[i]
			size += 2*len(c.Key) + len(c.Before.Values) + len(c.After.Values) + idBytes*len(c.Cause)
		}
	}
	p.text, p.frames = make([]byte, 0, size+frames*frameBytes), make([]frame, 0, frames)
}

func (p *piece) read(j *job.Job, at read.Position) {
	var entries []read.Entry
	entries, p.next, p.err = j.Reader().Changelog(at)
	p.reserve(entries)
	changes := at.Index
	for _, entry := range entries {
		for i := range entry.Changes {
			p.text = appendChangeFrame(p.text, &entry.Changes[i])
			p.frames = append(p.frames, frame{end: len(p.text), key: entry.Changes[i].Key})
		}
		if changes += len(entry.Changes); entry.Ends {
			p.text = appendCommitFrame(p.text, j, entry.Version, entry.Watermark, changes, false)
			p.frames = append(p.frames, frame{end: len(p.text), version: entry.Version, watermark: entry.Watermark})
			changes = 0
		}
	}
}

// feed is the recent pieces of one job, kept while it has streams.
type feed struct {
	job     *job.Job
	streams int // guarded by feeds.mu

	mu     sync.Mutex
	pieces map[read.Position]*piece
	read   []read.Position // oldest first
	bytes  int
}

// at returns the piece that starts at a position whose version exists.
func (f *feed) at(position read.Position) *piece {
	f.mu.Lock()
	p := f.pieces[position]
	if p == nil {
		p = new(piece)
		f.pieces[position] = p
	}
	f.mu.Unlock()
	p.once.Do(func() {
		p.read(f.job, position)
		f.mu.Lock()
		defer f.mu.Unlock()
		if p.err != nil {
			delete(f.pieces, position)
			return
		}
		f.read, f.bytes = append(f.read, position), f.bytes+cap(p.text)
		for ; len(f.read) > 1 && (len(f.read) > maxFeedPieces || f.bytes > maxFeedBytes); f.read = f.read[1:] {
			f.bytes -= cap(f.pieces[f.read[0]].text)
			delete(f.pieces, f.read[0])
		}
	})
	return p
}

type feeds struct {
	mu    sync.Mutex
	byJob map[*job.Job]*feed
}

func (all *feeds) join(j *job.Job) *feed {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byJob == nil {
		all.byJob = map[*job.Job]*feed{}
	}
	if all.byJob[j] == nil {
		all.byJob[j] = &feed{job: j, pieces: map[read.Position]*piece{}}
	}
	all.byJob[j].streams++
	return all.byJob[j]
}

func (all *feeds) leave(f *feed) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if f.streams--; f.streams == 0 {
		delete(all.byJob, f.job)
	}
}
