package store

import (
	"bytes"
	"fmt"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/store/bloom"
)

// The row table has the locked rows. Rows are locked in row order, and none appears among
// them later, so the table grows only at its end.

func (e *encoder) encodeLockedRows(effect *engine.Commit) error {
	for c := range effect.Locked {
		e.key = appendRowKey(e.key[:0], c.Identity)
		e.value = appendImage(e.value[:0], c.After)
		if err := e.add(rowTable, e.key, e.value); err != nil {
			return err
		}
	}
	return nil
}

// RowRange selects final rows.
type RowRange struct {
	Filter row.Filter
	// After selects the rows that come after this one, in the order of rows.
	After row.Identity
	// Horizon selects the rows that end by this time.
	Horizon int64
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
		from = timeKey(q.Filter.Span.Start + 1)
	}
	prefix := []byte(q.Filter.Key)
	err = r.scanRows(rowTable, q.Filter, from, func(key, value []byte) (bool, error) {
		id := row.Identity{Span: keySpan(key)}
		if id.End > q.Horizon {
			return false, nil
		}
		if !id.Overlaps(q.Filter.Span) || !bytes.HasPrefix(key[spanKeyBytes:], prefix) {
			return true, nil
		}
		id.Key = row.Key(key[spanKeyBytes:])
		d := codec.NewDecoder(value)
		image := decodeImage(d)
		image.Result = image.Clone() // Otherwise one row would keep a whole block in memory.
		rows = append(rows, row.Row{Identity: id, Image: image})
		return len(rows) < limit, d.Err()
	})
	if err != nil {
		return nil, fmt.Errorf("reading final rows: %w", err)
	}
	return rows, nil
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

// summarizeRows returns what lets a search pass over a block whose keys are row keys: the rows'
// earliest start, and a filter of their keys and of each key's leading parts.
func summarizeRows(entries []byte, seed bloom.Seed) []byte {
	hashes := make([]uint64, 0, 512)
	earliest := instant.Never
	// The caller has just encoded these entries, so the scan cannot fail.
	_, _ = scanEntries(entries, nil, func(key, _ []byte) (bool, error) {
		earliest = min(earliest, keySpan(key).Start)
		parts := key[spanKeyBytes:]
		for i, b := range parts {
			if b == 0 { // A zero ends each part.
				hashes = append(hashes, seed.Hash(parts[:i+1]))
			}
		}
		return true, nil
	})
	keys := bloom.New(len(hashes))
	for _, hash := range hashes {
		keys.Add(hash)
	}
	return append(codec.AppendInt(nil, earliest), keys...)
}

// scanRows is scan for a table with summaries. It passes over blocks that have no row for a
// filter, but visit must still check each row.
func (r *Reader) scanRows(t table, f row.Filter, from []byte, visit visitor) error {
	if err := r.begin(); err != nil {
		return err
	}
	probe := bloom.NewProbe(r.store.hashSeed.Hash([]byte(f.Key)))
	wanted := func(summary []byte) bool {
		d := codec.NewDecoder(summary)
		earliest := d.Int()
		return earliest < f.Span.End && (f.Key == "" || bloom.Filter(d.Rest()).MayHave(&probe))
	}
	blocks := listIn(r.tx, t.bucket(r.era))
	summaries := listIn(r.tx, t.summaryBucket(r.era))
	c := summaries.Seek(from)
	for ; c.Valid(); c.Next() {
		if target := skipTarget(c.Link, c.Key, f.Key); target != nil {
			c = summaries.Seek(target)
			if !c.Valid() {
				break
			}
		}
		summary, err := c.Borrow()
		if err != nil {
			return err
		}
		if !wanted(summary) {
			continue
		}
		if more, err := scanStored(blocks.Seek(c.Key), from, visit); !more || err != nil {
			return err
		}
	}
	if c.Err != nil {
		return c.Err
	}
	return r.scanPending(t, from, wanted, visit)
}

// skipTarget lets a search for a key prefix jump within a window that fills many blocks. It takes
// the last keys of two adjacent blocks. If the second block lies within one window and cannot have
// the prefix, it returns the key to seek. Otherwise it returns nil.
func skipTarget(previous, last []byte, prefix row.Key) []byte {
	window := last[:spanKeyBytes:spanKeyBytes]
	if !bytes.HasPrefix(previous, window) {
		return nil
	}
	if string(last[spanKeyBytes:]) < string(prefix) { // The prefix comes later in this window.
		return append(window, prefix...)
	}
	if passed := row.Key(previous[spanKeyBytes:]); passed > prefix && !passed.HasPrefix(prefix) {
		return append(window, 0xff, 0xff) // This is above every key of the window.
	}
	return nil
}
