package coldstore

import (
	"bytes"
	"sync"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/store/kv"
)

// numbers is the files from one number until before another.
type numbers struct{ from, end uint64 }

// Garbage is the files that are no longer needed, and may still be in the bucket. Its methods may be
// called from any goroutine.
//
// They are deleted only as the database needs their room. bbolt writes its whole list of free pages
// with every commit, so freeing gigabytes at once would make each later commit a hundred times slower.
type Garbage struct {
	mu    sync.Mutex
	files []numbers
}

func (g *Garbage) add(files ...numbers) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.files = append(g.files, files...)
}

// IsEmpty reports whether Sweep has nothing to do. The garbage may be nil.
func (g *Garbage) IsEmpty() bool {
	if g == nil {
		return true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.files) == 0
}

// Sweep deletes about so many bytes in a write transaction.
func (g *Garbage) Sweep(bucket kv.Bucket, wanted int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	// The keys are all found first, since a cursor does not survive a deletion.
	var keys [][]byte
	cursor := bucket.Cursor()
	for len(g.files) > 0 && wanted > 0 {
		from, end := codec.UintKey(g.files[0].from), codec.UintKey(g.files[0].end)
		key, value, err := cursor.Seek(from)
		for ; err == nil && key != nil && bytes.Compare(key, end) < 0 && wanted > 0; key, value, err = cursor.Next() {
			if bytes.Compare(key, from) >= 0 { // Otherwise a page is damaged.
				keys = append(keys, key)
			}
			wanted -= int64(len(value))
		}
		if err != nil {
			return err
		}
		if wanted > 0 {
			g.files = g.files[1:]
		}
		wanted -= blockBytes / 8 // This is for the search.
	}
	return kv.DeleteAll(bucket, keys)
}
