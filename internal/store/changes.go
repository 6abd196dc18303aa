package store

import (
	"encoding/binary"

	"github.com/errata-stream/errata/internal/row"
)

// A commit's changes are stored in parts, so that a huge commit can be read a
// little at a time.

// Position is a place in the changelog: before a version's change of that index.
type Position struct {
	Version uint64
	Index   int
}

func (p Position) key() []byte {
	return binary.BigEndian.AppendUint64(uintKey(p.Version), uint64(p.Index))
}

func appendImage(dst []byte, image row.Image) []byte {
	if dst = append(dst, byte(image.Phase)); image.Phase == row.Absent {
		return dst
	}
	return appendBytes(appendBytes(appendUint(dst, uint64(image.Count)), image.Values), image.Errors)
}

func (d *decoder) image() row.Image {
	phase := d.uint()
	if phase > uint64(row.Final) {
		d.fail()
	}
	if d.bad || row.Phase(phase) == row.Absent {
		return row.Image{}
	}
	return row.Image{Phase: row.Phase(phase), Count: int64(d.uint()), Result: row.Result{Values: d.bytes(), Errors: d.bytes()}}
}

func (e *encoder) appendChanges(version uint64, changes []row.Change) error {
	for next := 0; next < len(changes); {
		at, part := Position{version, next}, e.value[:0]
		for end := int64(0); next < len(changes) && len(part) < blockBytes; next++ {
			c := &changes[next]
			part = appendBytes(appendInt(appendInt(part, c.End-end), c.End-c.Start), c.Key)
			part = appendStrings(appendImage(appendImage(part, c.Before), c.After), c.Cause)
			end = c.End
		}
		e.value = part
		if err := e.add(changeTable, at.key(), part); err != nil {
			return err
		}
	}
	return nil
}

// Part is some of the changes of one commit.
type Part struct {
	Position
	text []byte
}

// AppendChanges decodes it.
func (p Part) AppendChanges(changes []row.Change) ([]row.Change, error) {
	d := decoder{rest: p.text}
	for end := int64(0); d.more(); {
		end += d.int()
		id := row.Identity{Span: row.Span{End: end, Start: end - d.int()}, Key: row.Key(d.bytes())}
		changes = append(changes, row.Change{Identity: id, Before: d.image(), After: d.image(), Cause: d.strings()})
	}
	return changes, d.err()
}

// Parts returns about maxBytes of changes, from the start of a part through a
// version, and whether those are all.
func (r *Reader) Parts(from Position, through uint64, maxBytes int) (parts []Part, all bool, err error) {
	all = true
	err = r.scan(changeTable, from.key(), func(key, value []byte) (bool, error) {
		if keyUint(key) > through {
			return false, nil
		} else if all = maxBytes > 0; !all {
			return false, nil
		}
		parts = append(parts, Part{Position{keyUint(key), int(keyUint(key[8:]))}, value})
		maxBytes -= len(value)
		return true, nil
	})
	return parts, all, err
}
