package store

import (
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/store/codec"
)

// The changelog has a commit's changes in parts of about a block each, so that a huge commit can
// be read a little at a time. A part is one entry of the change table, under its Position.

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

func (e *encoder) encodeChanges(version uint64, changes []row.Change) error {
	for next := 0; next < len(changes); {
		var count int
		e.value, count = appendPart(e.value[:0], changes[next:])
		if err := e.add(changeTable, Position{version, next}.key(), e.value); err != nil {
			return err
		}
		next += count
	}
	return nil
}

// appendPart appends a part of the first changes to an empty buffer, and returns how many it took.
func appendPart(dst []byte, changes []row.Change) (_ []byte, count int) {
	var lastEnd int64
	for count < len(changes) && len(dst) < blockBytes {
		c := &changes[count]
		dst = codec.AppendInt(dst, c.End-lastEnd)
		dst = codec.AppendInt(dst, c.End-c.Start)
		dst = codec.AppendBytes(dst, c.Key)
		dst = appendImage(dst, c.Before)
		dst = appendImage(dst, c.After)
		dst = codec.AppendStrings(dst, c.Cause)
		lastEnd = c.End
		count++
	}
	return dst, count
}

// Part is some of the changes of one commit, not yet decoded.
type Part struct {
	Position
	encoded []byte
}

// AppendChanges decodes the part's changes and appends them to a list.
func (p Part) AppendChanges(changes []row.Change) ([]row.Change, error) {
	d := codec.NewDecoder(p.encoded)
	var end int64
	for d.More() {
		end += d.Int()
		start := end - d.Int()
		changes = append(changes, row.Change{
			Identity: row.Identity{Span: row.Span{Start: start, End: end}, Key: row.Key(d.Bytes())},
			Before:   decodeImage(d),
			After:    decodeImage(d),
			Cause:    d.Strings(),
		})
	}
	return changes, d.Err()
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
		parts = append(parts, Part{Position{version, int(index)}, value})
		maxBytes -= len(value)
		return true, nil
	})
	return parts, all, err
}
