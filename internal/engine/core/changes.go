package core

import (
	"bytes"
	"iter"

	"github.com/klauspost/compress/s2"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/row"
)

// Changes is the changes of one commit. Once it is made, it is safe for concurrent use.
type Changes struct {
	// Hot are those of the rows that were in memory, in the order of the changelog.
	Hot []row.Change
	// Cold are those of the others.
	Cold PhaseChanges
}

// Len returns the number of changes.
func (c *Changes) Len() int { return len(c.Hot) + c.Cold.count }

// All yields the changes in the order of the changelog. Each is valid until the next.
func (c *Changes) All() iter.Seq[*row.Change] {
	return func(yield func(*row.Change) bool) {
		hot := c.Hot
		for cold := range c.Cold.all {
			for ; len(hot) > 0 && (hot[0].After.Phase == row.Absent || hot[0].Compare(cold.Identity) < 0); hot = hot[1:] {
				if !yield(&hot[0]) {
					return
				}
			}
			if !yield(cold) {
				return
			}
		}
		for i := range hot {
			if !yield(&hot[i]) {
				return
			}
		}
	}
}

// List returns the changes as one list, which must not be changed.
func (c *Changes) List() []row.Change {
	if c.Cold.count == 0 {
		return c.Hot
	}
	list := make([]row.Change, 0, c.Len())
	for change := range c.All() {
		list = append(list, *change)
	}
	return list
}

// PhaseChanges is changes that give rows another phase and nothing else, in the order of rows. One
// watermark can make far more of them than there is memory for as a list, so they are compressed.
type PhaseChanges struct {
	count int
	// pieces are compressed, and open is the piece after them.
	pieces [][]byte
	open   []byte
	// scratch is memory that is used again for compressing each piece.
	scratch []byte
}

// Add appends the change of a row, which had a phase before. That is row.Absent if it was not emitted.
func (p *PhaseChanges) Add(id row.Identity, before row.Phase, after row.Image) {
	const pieceBytes = 64 << 10
	p.count++
	p.open = codec.AppendInt(p.open, id.End)
	p.open = codec.AppendInt(p.open, id.End-id.Start)
	p.open = append(p.open, byte(before), byte(after.Phase))
	p.open = codec.AppendBytes(p.open, id.Key)
	p.open = codec.AppendInt(p.open, after.Count)
	p.open = codec.AppendBytes(p.open, after.Values)
	p.open = codec.AppendBytes(p.open, after.Errors)
	if len(p.open) >= pieceBytes {
		p.scratch = s2.Encode(p.scratch[:cap(p.scratch)], p.open)
		p.pieces = append(p.pieces, bytes.Clone(p.scratch))
		p.open = p.open[:0]
	}
}

// Len returns the number of changes.
func (p *PhaseChanges) Len() int { return p.count }

func (p *PhaseChanges) all(yield func(*row.Change) bool) {
	var c row.Change
	for i := 0; i <= len(p.pieces); i++ {
		piece := p.open
		if i < len(p.pieces) {
			piece, _ = s2.Decode(nil, p.pieces[i]) // It has never left memory.
		}
		for in := codec.NewDecoder(piece); in.More(); {
			c = decodePhaseChange(in)
			if !yield(&c) {
				return
			}
		}
	}
}

func decodePhaseChange(in *codec.Decoder) (c row.Change) {
	c.End = in.Int()
	c.Start = c.End - in.Int()
	before := row.Phase(in.Uint())
	c.After.Phase = row.Phase(in.Uint())
	c.Key = row.Key(in.Bytes())
	c.After.Count = in.Int()
	c.After.Values = in.Bytes()
	if failures := in.Bytes(); len(failures) > 0 {
		c.After.Errors = failures
	}
	if before != row.Absent {
		c.Before = c.After
		c.Before.Phase = before
	}
	return c
}
