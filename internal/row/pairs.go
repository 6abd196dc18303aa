package row

import (
	"bytes"
	"cmp"
	"iter"
)

// Equal reports whether two images are the same.
func (i Image) Equal(other Image) bool {
	return i.Phase == other.Phase && i.Count == other.Count && bytes.Equal(i.Values, other.Values) && bytes.Equal(i.Errors, other.Errors)
}

// Pages is rows in their order, some at a time. It stops after an error.
type Pages = iter.Seq2[[]Row, error]

// Pairs yields each row that either of two lists has, as the change from the first list to the second.
// That may change nothing. It stops after an error.
func Pairs(before, after Pages) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		var sides [2]pageReader
		for i, pages := range [...]Pages{before, after} {
			next, stop := iter.Pull2(pages)
			defer stop()
			sides[i].next = next
		}
		for {
			first, firstErr := sides[0].peek()
			second, secondErr := sides[1].peek()
			if err := cmp.Or(firstErr, secondErr); err != nil {
				yield(Change{}, err)
				return
			}
			var c Change
			switch {
			case first == nil && second == nil:
				return
			case second == nil || first != nil && first.Compare(second.Identity) < 0:
				c.Identity = first.Identity
			default:
				c.Identity = second.Identity
			}
			c.Before = sides[0].take(c.Identity)
			c.After = sides[1].take(c.Identity)
			if !yield(c, nil) {
				return
			}
		}
	}
}

// pageReader reads Pages a row at a time.
type pageReader struct {
	next func() ([]Row, error, bool)
	rows []Row
}

// peek returns the next row, or nil at the end.
func (r *pageReader) peek() (*Row, error) {
	for len(r.rows) == 0 {
		rows, err, more := r.next()
		if err != nil || !more {
			return nil, err
		}
		r.rows = rows
	}
	return &r.rows[0], nil
}

// take passes the row that peek has returned and returns its image, if it has an identity. Otherwise it
// returns the image of an absent row.
func (r *pageReader) take(id Identity) (image Image) {
	if len(r.rows) > 0 && r.rows[0].Identity == id {
		image = r.rows[0].Image
		r.rows = r.rows[1:]
	}
	return image
}
