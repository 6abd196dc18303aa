package coldstore

import (
	"bytes"
	"slices"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/store/block"
	"github.com/errata-stream/errata/internal/store/bloom"
)

// run is a file of entries. An entry with an empty value is a tombstone: it hides the entries that
// older runs have under its key.
type run struct {
	file file
	// lastKeys has the last key of each block of entries. The blocks after those are the footer,
	// which has these keys and the filter.
	lastKeys [][]byte
	filter   bloom.Filter
	// count includes the tombstones.
	count, tombstones int
	// bytes is the memory of the keys and the filter.
	bytes int64
}

func (r *run) weigh() {
	const sliceBytes = 32
	r.bytes = int64(len(r.filter))
	for _, key := range r.lastKeys {
		r.bytes += int64(len(key) + sliceBytes)
	}
}

func (r *run) appendManifest(dst []byte) []byte {
	dst = appendFile(dst, r.file)
	dst = codec.AppendLen(dst, len(r.lastKeys))
	dst = codec.AppendLen(dst, r.count)
	return codec.AppendLen(dst, r.tombstones)
}

// loadRun reads what appendManifest wrote, and the run's footer.
func loadRun(files *Files, in *codec.Decoder) (*run, error) {
	r := &run{file: decodeFile(in)}
	entryBlocks := int(in.Uint())
	r.count = int(in.Uint())
	r.tombstones = int(in.Uint())
	var footer []byte
	for i := entryBlocks; i < r.file.blocks; i++ {
		piece, err := files.read(blockID{r.file.number, i})
		if err != nil {
			return nil, err
		}
		footer = append(footer, piece...)
	}
	in = codec.NewDecoder(footer)
	for range in.Count() {
		r.lastKeys = append(r.lastKeys, in.Bytes())
	}
	r.filter = in.Bytes()
	r.weigh()
	return r, in.Err()
}

// get returns the value under a key, which is empty for a tombstone, and reports whether the run has one.
func (r *run) get(key []byte, files *Files) (value []byte, found bool, _ error) {
	at, _ := slices.BinarySearchFunc(r.lastKeys, key, bytes.Compare)
	if at == len(r.lastKeys) {
		return nil, false, nil
	}
	err := files.borrow(blockID{r.file.number, at}, func(entries []byte) error {
		var it block.Iterator
		it.Reset(entries)
		found = it.Seek(key) && bytes.Equal(it.Key, key)
		if found {
			value = bytes.Clone(it.Value)
		}
		return it.Err()
	})
	return value, found, err
}

// runBuilder makes a run of entries that come in order.
type runBuilder struct {
	files *Files
	run   *run
	open  block.Builder
	// isOldest is whether no run is older, so that tombstones would hide nothing.
	isOldest bool
}

// newRunBuilder starts a run that will have at most so many entries.
func newRunBuilder(files *Files, entries int, isOldest bool) *runBuilder {
	return &runBuilder{files: files, run: &run{file: files.create(), filter: bloom.New(entries)}, isOldest: isOldest}
}

func (b *runBuilder) add(key, value []byte) {
	if len(value) == 0 {
		if b.isOldest {
			return
		}
		b.run.tombstones++
	}
	b.run.count++
	b.run.filter.Add(b.files.seed.Hash(key))
	if len(b.open.Entries)+len(key)+len(value) > blockBytes {
		b.closeBlock()
	}
	b.open.Add(key, value)
}

func (b *runBuilder) closeBlock() {
	if len(b.open.Entries) == 0 {
		return
	}
	b.files.append(&b.run.file, bytes.Clone(b.open.Entries))
	b.run.lastKeys = append(b.run.lastKeys, bytes.Clone(b.open.LastKey))
	b.open.Entries = b.open.Entries[:0]
}

// finish returns a list that has the run, or is empty if the run would be.
func (b *runBuilder) finish() []*run {
	const footerBlockBytes = 64 << 10
	b.closeBlock()
	r := b.run
	if r.count == 0 {
		return nil
	}
	footer := codec.AppendLen(nil, len(r.lastKeys))
	for _, key := range r.lastKeys {
		footer = codec.AppendBytes(footer, key)
	}
	footer = codec.AppendBytes(footer, r.filter)
	for piece := range slices.Chunk(footer, footerBlockBytes) {
		b.files.append(&r.file, piece)
	}
	r.weigh()
	return []*run{r}
}

// cursor is a place among entries that are in the order of their keys.
type cursor interface {
	// entry returns the entry that the cursor is at, or a nil key at the end.
	entry() (key, value []byte)
	next() error
}

// runCursor is the cursor of a run.
type runCursor struct {
	run   *run
	files *Files
	// nextBlock is the number of the block after the iterator's.
	nextBlock int
	iterator  block.Iterator
	valid     bool
}

// seek returns a cursor at a run's first entry from a key on.
func (r *run) seek(from []byte, files *Files) (*runCursor, error) {
	first, _ := slices.BinarySearchFunc(r.lastKeys, from, bytes.Compare)
	c := &runCursor{run: r, files: files, nextBlock: first}
	return c, c.enterNextBlock(from)
}

func (c *runCursor) enterNextBlock(from []byte) error {
	c.valid = false
	if c.nextBlock == len(c.run.lastKeys) {
		return nil
	}
	entries, err := c.files.read(blockID{c.run.file.number, c.nextBlock})
	if err != nil {
		return err
	}
	c.nextBlock++
	c.iterator.Reset(entries)
	c.valid = c.iterator.Seek(from)
	return c.iterator.Err()
}

func (c *runCursor) entry() (key, value []byte) {
	if !c.valid {
		return nil, nil
	}
	return c.iterator.Key, c.iterator.Value
}

func (c *runCursor) next() error {
	c.valid = c.iterator.Next()
	if c.valid || c.iterator.Err() != nil {
		return c.iterator.Err()
	}
	return c.enterNextBlock(nil)
}
