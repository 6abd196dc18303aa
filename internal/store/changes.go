package store

import (
	"cmp"
	"math"
	"slices"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/row"
)

// The changelog has a commit's changes in parts of about a block each, so that a huge commit can
// be read a little at a time. A part is one entry of the change table, under its Position.
//
// If the commit has shared causes, the key is followed by sharedMark. The part then starts with the
// size that it would have without them, and each change has a range of them in place of its IDs.

const sharedMark = 1

// Position is a place in the changelog: before a version's change of that index.
type Position struct {
	Version uint64
	Index   int
}

func (p Position) key() []byte { return codec.PairKey(p.Version, uint64(p.Index)) }

func appendImage(dst []byte, image row.Image) []byte {
	dst = append(dst, byte(image.Phase))
	if image.Phase == row.Absent {
		return dst
	}
	dst = codec.AppendUint(dst, uint64(image.Count))
	dst = codec.AppendBytes(dst, image.Values)
	return codec.AppendBytes(dst, image.Errors)
}

func decodeImage(d *codec.Decoder) row.Image {
	phase := d.Uint()
	if phase > uint64(row.Final) {
		d.Fail()
	}
	if d.Failed() || row.Phase(phase) == row.Absent {
		return row.Image{}
	}
	return row.Image{Phase: row.Phase(phase), Count: int64(d.Uint()), Result: row.Result{Values: d.Bytes(), Errors: d.Bytes()}}
}

func (e *encoder) encodeChanges(version uint64, changes *engine.Changes, shared *sharedCauses) error {
	part := partBuilder{shared: shared, encoded: e.value[:0]}
	first, next := 0, 0
	for c := range changes.All() {
		part.add(c)
		next++
		if part.size() < blockBytes && next < changes.Len() {
			continue
		}
		key := Position{version, first}.key()
		e.value = part.encoded
		if shared != nil {
			key = append(key, sharedMark)
			e.value = slices.Insert(e.value, 0, codec.AppendLen(nil, part.size())...)
		}
		if err := e.add(changeTable, key, e.value); err != nil {
			return err
		}
		part = partBuilder{shared: shared, encoded: e.value[:0]}
		first = next
	}
	return nil
}

// partBuilder encodes one part.
type partBuilder struct {
	// shared is nil if each change has its own causes.
	shared  *sharedCauses
	encoded []byte
	lastEnd int64
	// sharedBytes is about the size of the shared causes that the changes have.
	sharedBytes int
}

// size returns about what the part would take if each change had its own causes.
func (p *partBuilder) size() int { return len(p.encoded) + p.sharedBytes }

func (p *partBuilder) add(c *row.Change) {
	dst := codec.AppendInt(p.encoded, c.End-p.lastEnd)
	dst = codec.AppendInt(dst, c.End-c.Start)
	dst = codec.AppendBytes(dst, c.Key)
	dst = appendImage(dst, c.Before)
	dst = appendImage(dst, c.After)
	switch {
	case p.shared == nil || len(c.Cause) == 0:
		dst = codec.AppendStrings(dst, c.CauseIDs())
	default:
		dst = codec.AppendLen(dst, len(c.Cause))
		dst = codec.AppendLen(dst, p.shared.startOf(c))
		p.sharedBytes += len(c.Cause) * (len(c.Cause[0]) + 1)
	}
	p.encoded = dst
	p.lastEnd = c.End
}

// Part is some of the changes of one commit, not yet decoded.
type Part struct {
	Position
	encoded  []byte
	isShared bool
}

// AppendChanges decodes a part's changes and appends them to a list.
func (r *Reader) AppendChanges(changes []row.Change, p Part) (_ []row.Change, err error) {
	d := codec.NewDecoder(p.encoded)
	var end int64
	for d.More() && err == nil {
		end += d.Int()
		start := end - d.Int()
		c := row.Change{
			Identity: row.Identity{Span: row.Span{Start: start, End: end}, Key: row.Key(d.Bytes())},
			Before:   decodeImage(d),
			After:    decodeImage(d),
		}
		if !p.isShared {
			c.Cause = d.Strings()
		} else {
			c.Cause, err = r.decodeRange(d, p.Version)
		}
		changes = append(changes, c)
	}
	return changes, cmp.Or(err, d.Err())
}

// decodeRange reads a range of a version's shared causes, and returns them.
func (r *Reader) decodeRange(d *codec.Decoder, version uint64) ([]string, error) {
	count := int(d.Uint() % math.MaxInt32)
	if count == 0 {
		return nil, nil
	}
	return r.causes(version, int(d.Uint()%math.MaxInt32), count)
}

// Parts returns about maxBytes of the changelog, from the start of a part through a version.
// It also reports whether that is all there is in the range.
func (r *Reader) Parts(from Position, through uint64, maxBytes int) (parts []Part, all bool, err error) {
	all = true
	err = r.scan(changeTable, from.key(), func(key, value []byte) (bool, error) {
		version, index := codec.KeyPair(key)
		if version > through {
			return false, nil
		}
		if maxBytes <= 0 {
			all = false
			return false, nil
		}
		part := Part{Position: Position{version, int(index)}, encoded: value, isShared: len(key) > codec.PairKeyBytes}
		size := len(value)
		if part.isShared {
			d := codec.NewDecoder(value)
			size = int(d.Uint() % math.MaxInt32)
			part.encoded = d.Rest()
		}
		parts = append(parts, part)
		maxBytes -= size
		return true, nil
	})
	return parts, all, err
}
