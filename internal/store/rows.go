package store

import (
	"bytes"
	"fmt"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// Rows become final in row order, and none appears behind the horizon later, so
// the table of final rows only grows at its end.

func (e *encoder) appendFinalRows(changes []row.Change) error {
	for i := range changes {
		if c := &changes[i]; c.After.Phase == row.Final {
			e.key = appendRowKey(e.key[:0], c.Identity)
			e.value = appendImage(e.value[:0], c.After)
			if err := e.add(rowTable, e.key, e.value); err != nil {
				return err
			}
		}
	}
	return nil
}

// summarizeRows returns what lets a search skip a block of rows: their earliest
// start, and a filter of their keys and of those keys' first parts.
func (s *Store) summarizeRows(block []byte) []byte {
	hashes := make([]uint64, 0, 512)
	earliest := instant.Never
	for e := (entries{decoder: decoder{rest: block}}); e.next(); {
		earliest = min(earliest, keySpan(e.key).Start)
		for key, end := e.key[spanKeyBytes:], 0; end < len(key); {
			end += bytes.IndexByte(key[end:], 0) + 1
			hashes = append(hashes, s.hash(key[:end]))
		}
	}
	keys := newFilter(len(hashes))
	for _, hash := range hashes {
		keys.add(hash)
	}
	return append(appendInt(nil, earliest), keys...)
}

// RowRange selects final rows.
type RowRange struct {
	Filter  row.Filter
	After   row.Identity // in row order
	Horizon int64        // the latest end
}

// Beginning comes before every row.
var Beginning = row.Identity{Span: row.Span{Start: instant.None, End: instant.None}}

// FinalRows returns the first final rows of a range, in order.
func (r *Reader) FinalRows(q RowRange, limit int) (rows []row.Row, err error) {
	if q.Filter.MaxPhase < row.Final || q.After.End > q.Horizon {
		return nil, nil
	}
	from := append(appendRowKey(nil, q.After), 0)
	if q.Filter.Span.Start >= q.After.End {
		from = appendTimeKey(nil, q.Filter.Span.Start+1)
	}
	prefix := []byte(q.Filter.Key)
	err = r.scanRows(rowTable, q.Filter, from, func(key, value []byte) (bool, error) {
		span := keySpan(key)
		if span.End > q.Horizon {
			return false, nil
		} else if !span.Overlaps(q.Filter.Span) || !bytes.HasPrefix(key[spanKeyBytes:], prefix) {
			return true, nil
		}
		d := decoder{rest: value}
		image := d.image()
		image.Result = image.Clone() // so that one row does not hold a whole block
		rows = append(rows, row.Row{Identity: row.Identity{Span: span, Key: row.Key(key[spanKeyBytes:])}, Image: image})
		return len(rows) < limit, d.err()
	})
	if err != nil {
		return nil, fmt.Errorf("reading final rows: %w", err)
	}
	return rows, nil
}

// scanRows is scan, less the blocks whose summaries rule them out.
func (r *Reader) scanRows(t table, f row.Filter, from []byte, visit visitor) error {
	if err := r.begin(); err != nil {
		return err
	}
	key := newProbe(r.store.hash([]byte(f.Key)))
	wanted := func(summary []byte) bool {
		d := decoder{rest: summary}
		return d.int() < f.Span.End && (f.Key == "" || filter(d.rest).mayHave(&key))
	}
	blocks, index := r.shelf(tableBuckets[t]), r.shelf(indexBuckets[t])
	c := index.seek(from)
	for c.ok() {
		if target := skipTarget(c.link, c.key, f.Key); target != nil {
			if c = index.seek(target); !c.ok() {
				break
			}
		}
		summary, err := c.view()
		if err != nil {
			return err
		}
		if wanted(summary) {
			block := blocks.seek(c.key)
			if block.err != nil {
				return block.err
			} else if more, err := scanBlock(block.record, from, visit); !more || err != nil {
				return err
			}
		}
		c.next()
	}
	if c.err != nil {
		return c.err
	}
	return r.scanPending(t, from, wanted, visit)
}

// skipTarget takes the keys of two blocks in a row. If the second is all of one window,
// and has no key with a prefix, it returns where the next such key could be.
func skipTarget(before, block []byte, prefix row.Key) []byte {
	window := block[:spanKeyBytes:spanKeyBytes]
	if !bytes.HasPrefix(before, window) {
		return nil
	} else if string(block[spanKeyBytes:]) < string(prefix) {
		return append(window, prefix...)
	} else if passed := row.Key(before[spanKeyBytes:]); passed > prefix && !passed.HasPrefix(prefix) {
		return append(window, 0xff, 0xff) // above any key
	}
	return nil
}

// HasFinalRow reports whether a row is among the final ones.
func (r *Reader) HasFinalRow(id row.Identity) (found bool, err error) {
	wanted := appendRowKey(nil, id)
	err = r.scan(rowTable, wanted, func(key, _ []byte) (bool, error) {
		found = bytes.Equal(key, wanted)
		return false, nil
	})
	return found, err
}
