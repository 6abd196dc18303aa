package store

import (
	"cmp"
	"slices"
	"sync"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/store/kv"
	"github.com/errata-stream/errata/internal/store/record"
)

// The journal's lines are stored in chunks. A chunk is one entry of the line table, under the
// sequence number of its last line. It has all its lines' headers and then all their texts, which
// compress better unbroken.

// chunkBytes is the size at which a chunk takes no more lines. It trades compression against the
// cost of fetching one line.
const chunkBytes = 32 << 10

// formBits is how many low bits of a header's first number are the line's form. The rest are its length.
const formBits = 2

// Chunk is some lines of one command, ready to store.
type Chunk struct {
	lines  int
	packed []byte
	// version is the version in which the lines were first sent, or 0 for that of their commit.
	version uint64
}

var chunkBuffers = sync.Pool{New: func() any { return new([]byte) }}

// PackLines prepares a command's lines for Update.Append. It does the compressing, so that the
// job's writer need not, and may be called from any goroutine.
func PackLines(lines []event.Line) []Chunk { return PackCarriedLines(lines, 0) }

// PackCarriedLines is PackLines for lines that were first sent in another version, or in another job.
func PackCarriedLines(lines []event.Line, version uint64) []Chunk {
	buffer := chunkBuffers.Get().(*[]byte)
	defer chunkBuffers.Put(buffer)
	var chunks []Chunk
	for len(lines) > 0 {
		var count int
		*buffer, count = appendChunk((*buffer)[:0], lines)
		how := record.S2
		if len(*buffer) < reopenBytes { // It will share a block, which is compressed as a whole.
			how = record.Plain
		}
		chunks = append(chunks, Chunk{version: version, lines: count, packed: record.Pack(nil, *buffer, how)})
		lines = lines[count:]
	}
	return chunks
}

// appendChunk appends the payload of a chunk of the first lines, and returns how many it took.
func appendChunk(dst []byte, lines []event.Line) (_ []byte, count int) {
	var textBytes int
	var lastNumber int32
	for count < len(lines) && textBytes < chunkBytes {
		l := lines[count].Stored()
		dst = codec.AppendLen(dst, len(l.Raw)<<formBits|int(l.Form))
		dst = codec.AppendLen(dst, int(l.Number-lastNumber))
		dst = append(dst, l.Input)
		textBytes += len(l.Raw)
		lastNumber = l.Number
		count++
	}
	for i := range count {
		dst = append(dst, lines[i].Stored().Raw...)
	}
	return dst, count
}

func (e *encoder) encodeLines(firstSeq, version uint64, chunks []Chunk) error {
	nextSeq := firstSeq
	for _, chunk := range chunks {
		nextSeq += uint64(chunk.lines)
		e.value = codec.AppendUint(e.value[:0], cmp.Or(chunk.version, version))
		e.value = codec.AppendLen(e.value, chunk.lines)
		e.value = append(e.value, chunk.packed...)
		add := e.addCompressed
		if record.IsPacked(chunk.packed, record.Plain) {
			add = e.add
		}
		if err := add(lineTable, codec.UintKey(nextSeq-1), e.value); err != nil {
			return err
		}
	}
	return nil
}

// Line is a line of the journal, as it was sent.
type Line struct {
	Seq, Version uint64
	event.Stored
}

// encodeStoredLines adds lines whose sequence numbers rise, and may have gaps.
func (e *encoder) encodeStoredLines(lines []Line) error {
	var run []event.Line
	for i, l := range lines {
		run = append(run, event.Line{Raw: l.Raw, Number: l.Number, Form: l.Form, Input: l.Input})
		if i+1 < len(lines) && lines[i+1].continues(l) {
			continue
		}
		if err := e.encodeLines(l.Seq+1-uint64(len(run)), l.Version, PackLines(run)); err != nil {
			return err
		}
		run = run[:0]
	}
	return nil
}

// continues reports whether a line can follow another in a chunk.
func (l *Line) continues(before Line) bool {
	return l.Seq == before.Seq+1 && l.Version == before.Version && l.Number >= before.Number
}

// decodedChunk is a chunk whose lines can be read in any order.
type decodedChunk struct {
	firstSeq, version uint64
	headers           []lineHeader
	text              []byte
}

type lineHeader struct {
	// start and end say where the line is in its chunk's text.
	start, end uint32
	number     int32
	form       event.Form
	input      uint8
}

func decodeChunk(lastSeq uint64, value []byte) (*decodedChunk, error) {
	d := codec.NewDecoder(value)
	version := d.Uint()
	count := d.Uint()
	payload, err := record.Unpack(d.Rest())
	if err != nil {
		return nil, err
	}
	if count > uint64(len(payload)) {
		return nil, kv.Damaged("a chunk of lines is too short")
	}
	c := &decodedChunk{firstSeq: lastSeq + 1 - count, version: version, headers: make([]lineHeader, count)}
	d = codec.NewDecoder(payload)
	var end, number uint64
	for i := range c.headers {
		lengthAndForm := d.Uint()
		number += d.Uint()
		input := d.Uint()
		start := end
		end += lengthAndForm >> formBits
		if end > uint64(len(payload)) {
			d.Fail()
		}
		form := event.Form(lengthAndForm % (1 << formBits))
		c.headers[i] = lineHeader{start: uint32(start), end: uint32(end), number: int32(number), form: form, input: uint8(input)}
	}
	c.text = d.Rest()
	if end != uint64(len(c.text)) {
		d.Fail()
	}
	return c, d.Err()
}

// has reports whether a chunk, which may be nil, has a line.
func (c *decodedChunk) has(seq uint64) bool {
	return c != nil && seq-c.firstSeq < uint64(len(c.headers))
}

func (c *decodedChunk) line(seq uint64) Line {
	h := c.headers[seq-c.firstSeq]
	stored := event.Stored{Raw: c.text[h.start:h.end:h.end], Number: h.number, Form: h.form, Input: h.input}
	return Line{Seq: seq, Version: c.version, Stored: stored}
}

// chunkCache is the chunks that a reader used last, the latest first. It has several, since the
// lines of a join's pairs are read from two places in turn.
type chunkCache [4]*decodedChunk

// find returns the chunk that has a line, or nil.
func (cache *chunkCache) find(seq uint64) *decodedChunk {
	at := slices.IndexFunc(cache[:], func(c *decodedChunk) bool { return c.has(seq) })
	if at < 0 {
		return nil
	}
	if at > 0 {
		cache.putFirst(cache[at], at)
	}
	return cache[0]
}

// putFirst puts a chunk at the front, and drops the one at a place to make room.
func (cache *chunkCache) putFirst(c *decodedChunk, dropAt int) {
	copy(cache[1:dropAt+1], cache[:dropAt])
	cache[0] = c
}

// Line is SentLine with the number that the line's input has in the reader's era.
func (r *Reader) Line(seq uint64) (Line, error) {
	line, err := r.SentLine(seq)
	return r.store.Lineage.InEra(r.era, line), err
}

// SentLine returns a line, which must exist. Lines are cheapest in rising order.
func (r *Reader) SentLine(seq uint64) (Line, error) {
	if chunk := r.chunks.find(seq); chunk != nil {
		return chunk.line(seq), nil
	}
	chunk, err := r.readChunk(seq)
	if err != nil {
		return Line{}, err
	}
	r.chunks.putFirst(chunk, len(r.chunks)-1)
	return chunk.line(seq), nil
}

// readChunk returns the chunk that has a line.
func (r *Reader) readChunk(seq uint64) (chunk *decodedChunk, err error) {
	err = r.scan(lineTable, codec.UintKey(seq), func(key, value []byte) (more bool, err error) {
		chunk, err = decodeChunk(codec.KeyUint(key), value)
		return false, err
	})
	if err != nil || chunk.has(seq) {
		return chunk, err
	}
	if !r.store.Base().needs(seq) {
		return nil, ErrTrimmed
	}
	return nil, kv.Damaged("line %d of the journal is missing", seq)
}
