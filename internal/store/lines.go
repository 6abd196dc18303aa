package store

import (
	"cmp"
	"slices"

	"github.com/errata-stream/errata/internal/event"
)

// chunkBytes trades compression against the cost of fetching one line.
const chunkBytes = 32 << 10

// Chunk is some lines of one command, ready to store.
type Chunk struct {
	lines   int
	packed  []byte
	version uint64 // in which they were sent, if not that of their commit
}

// PackLines prepares a command's lines for Append. It does the compressing, and
// needs no turn at the store.
func PackLines(lines []event.Line) []Chunk { return PackCarriedLines(lines, 0) }

// PackCarriedLines is PackLines for lines that were first sent in a version of another job.
func PackCarriedLines(lines []event.Line, version uint64) []Chunk {
	scratch := scratchPool.Get().(*[]byte)
	defer scratchPool.Put(scratch)
	var chunks []Chunk
	for len(lines) > 0 {
		// All the headers and then all the texts, which compress better unbroken.
		payload, n, number := (*scratch)[:0], 0, int32(0)
		for size := 0; n < len(lines) && size < chunkBytes; n++ {
			l := lines[n].Stored()
			payload = append(appendLen(appendLen(payload, len(l.Raw)<<2|int(l.Form)), int(l.Number-number)), l.Input)
			size, number = size+len(l.Raw), l.Number
		}
		for i := range n {
			payload = append(payload, lines[i].Stored().Raw...)
		}
		chunks = append(chunks, Chunk{version: version, lines: n, packed: pack(nil, payload, len(payload) >= reopenBytes)})
		*scratch, lines = payload, lines[n:]
	}
	return chunks
}

func (w *encoder) appendLines(next, version uint64, chunks []Chunk, addPacked func(table, []byte, []byte) error) error {
	for _, chunk := range chunks {
		next += uint64(chunk.lines)
		w.value = append(appendLen(appendUint(w.value[:0], cmp.Or(chunk.version, version)), chunk.lines), chunk.packed...)
		add := addPacked
		if chunk.packed[0] == codecPlain {
			add = w.add
		}
		if err := add(lineTable, uintKey(next-1), w.value); err != nil {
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

// lineChunk is a decoded chunk.
type lineChunk struct {
	firstSeq, version uint64
	headers           []lineHeader
	text              []byte
}

type lineHeader struct {
	start, end uint32 // in the text
	number     int32
	form       event.Form
	input      uint8
}

func decodeChunk(lastSeq uint64, value []byte) (*lineChunk, error) {
	d := decoder{rest: value}
	version, count := d.uint(), d.uint()
	payload, err := unpack(d.rest)
	if err != nil {
		return nil, err
	}
	if d = (decoder{rest: payload}); count > uint64(len(payload)) {
		return nil, damaged("a chunk of lines is too short")
	}
	c := &lineChunk{firstSeq: lastSeq + 1 - count, version: version, headers: make([]lineHeader, count)}
	var end, number uint64
	for i := range c.headers {
		first, start := d.uint(), end
		if end, number = end+first>>2, number+d.uint(); end > uint64(len(payload)) {
			d.fail()
		}
		c.headers[i] = lineHeader{uint32(start), uint32(end), int32(number), event.Form(first & 3), uint8(d.uint())}
	}
	if c.text = d.rest; end != uint64(len(c.text)) {
		d.fail()
	}
	return c, d.err()
}

func (c *lineChunk) has(seq uint64) bool { return c != nil && seq-c.firstSeq < uint64(len(c.headers)) }

// keptChunks is how many decoded chunks a reader keeps: a join's pairs are read from
// two places in turn.
const keptChunks = 4

// Line returns a line that exists. Lines are cheapest in rising order.
func (r *Reader) Line(seq uint64) (Line, error) {
	at := slices.IndexFunc(r.chunks[:], func(c *lineChunk) bool { return c.has(seq) })
	if at < 0 {
		chunk, err := r.readChunk(seq)
		if err != nil {
			return Line{}, err
		}
		at, r.chunks[keptChunks-1] = keptChunks-1, chunk
	}
	c := r.chunks[at]
	if at > 0 {
		copy(r.chunks[1:at+1], r.chunks[:at])
		r.chunks[0] = c
	}
	h := c.headers[seq-c.firstSeq]
	return Line{seq, c.version, event.Stored{Raw: c.text[h.start:h.end:h.end], Number: h.number, Form: h.form, Input: h.input}}, nil
}

func (r *Reader) readChunk(seq uint64) (chunk *lineChunk, err error) {
	err = r.scan(lineTable, uintKey(seq), func(key, value []byte) (more bool, err error) {
		chunk, err = decodeChunk(keyUint(key), value)
		return false, err
	})
	if err != nil || chunk.has(seq) {
		return chunk, err
	} else if !r.store.base.Load().keeps(seq) {
		return nil, ErrTrimmed
	}
	return nil, damaged("line %d of the journal is missing", seq)
}
