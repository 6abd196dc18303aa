package event

import (
	"bytes"
	"errors"
	"sync/atomic"

	"github.com/errata-stream/errata/internal/parallel"
)

// A large body of NDJSON is cut at line breaks, and its pieces are read side by side. That is a guess,
// since an event may span lines. A piece counts only if it and all before it hold nothing but valid
// events that each start on a line of their own. From the first that does not, one reader goes on alone.
// So the result never depends on the cuts.

// pieceBytes is the least size of a piece, but for the last.
const pieceBytes = 64 << 10

// piece is a part of a body, and what was read of it.
type piece struct {
	sequence
	// size is that of its text.
	size   int
	reader *InputReader
	// isRead is whether all of it was read, with nothing unusual in it.
	isRead bool
}

// errEarlierPiece stops the reading of a piece that will not be used.
var errEarlierPiece = errors.New("an earlier piece could not be read")

// readPieces reads as much of the start of a new sequence as it can in pieces. The sequence's lines must
// have room for one more than it has line breaks.
func (r *InputReader) readPieces(s *sequence) {
	pieces := cutIntoPieces(s)
	var grown atomic.Int64 // This counts the bytes of values that the pieces have reported.
	var firstFailed atomic.Int64
	firstFailed.Store(int64(len(pieces)))
	parallel.Do(len(pieces), parallel.Workers(), func(i, _ int) {
		p := &pieces[i]
		p.reader = newInputReader(r.line.inputSchema, r.meter.forPiece(&grown, func() bool { return firstFailed.Load() < int64(i) }))
		p.isRead = p.reader.readPiece(&p.sequence)
		if !p.isRead && int64(i) < firstFailed.Load() {
			firstFailed.Store(int64(i))
		}
	})
	for i := 0; i < len(pieces) && pieces[i].isRead; i++ {
		r.takePiece(s, &pieces[i])
	}
}

// cutIntoPieces gives each piece a part of a sequence's text, and of the room for its lines.
func cutIntoPieces(s *sequence) (pieces []piece) {
	room := s.lines[:cap(s.lines)]
	textLine := s.textLine
	for rest := s.rest; len(rest) > 0; {
		size := min(len(rest), pieceBytes)
		if at := bytes.Index(rest[size:], []byte("\n{")); at >= 0 {
			size += at + 1
		} else {
			size = len(rest)
		}
		breaks := countLines(rest[:size])
		pieces = append(pieces, piece{size: size, sequence: sequence{rest: rest[:size], lines: room[:0], textLine: textLine, number: textLine - 1}})
		rest = rest[size:]
		room = room[breaks:]
		textLine += breaks
	}
	return pieces
}

// readPiece reads all of a piece, unless it meets something unusual.
func (r *InputReader) readPiece(s *sequence) (isRead bool) {
	for s.skipSpace() {
		if s.number >= s.textLine { // Another event has started on this line.
			return false
		}
		l := r.readNext(s)
		if l.Err != nil || r.meter.check() != nil {
			return false
		}
	}
	return true
}

// takePiece moves a sequence past its next piece, as if this reader had read that.
func (r *InputReader) takePiece(s *sequence, p *piece) {
	if len(p.lines) > 0 && &p.lines[0] == &s.lines[:len(s.lines)+1][len(s.lines)] {
		s.lines = s.lines[:len(s.lines)+len(p.lines)]
	} else { // Empty lines have left a gap.
		s.lines = append(s.lines, p.lines...)
	}
	s.rest = s.rest[p.size:]
	s.textLine = p.textLine
	s.number = p.number

	r.meter.Values += p.reader.meter.Values
	r.line.notes.add(&p.reader.line.notes)
}

// forPiece returns the meter of one of several pieces, which add their values to a total now and then.
func (m *meter) forPiece(total *atomic.Int64, isUseless func() bool) *meter {
	const reportedBytes = 16 << 10
	var reported int64
	return &meter{allow: func(own Growth) error {
		if isUseless() {
			return errEarlierPiece
		}
		if m.allow == nil {
			return nil
		}
		if own.Values-reported >= reportedBytes {
			total.Add(own.Values - reported)
			reported = own.Values
		}
		return m.allow(Growth{Text: m.Text, Values: m.Values + total.Load() + own.Values - reported})
	}}
}
