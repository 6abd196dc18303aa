// Package pagecheck checks the structure of a bbolt file before bbolt relies on it.
//
// bbolt takes that structure on trust. If the later of its two meta pages is damaged, it goes
// back a commit in silence. A wrong page number can show an old copy of a page, or send it round
// a loop until the process dies. So a Checker reads the meta pages, the list of free pages and the
// branches of each tree, and makes sure that no page is reached twice. It does not read the
// leaves, which are nearly all of a file: their records have checksums of their own.
package pagecheck

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"os"

	"github.com/errata-stream/errata/internal/seqset"
	"github.com/errata-stream/errata/internal/store/kv"
)

// The layout of bbolt's pages.
const (
	metaPages       = 2
	pageHeaderBytes = 16
	// elementBytes is the size of a branch's element: the position and size of a key, then a page number.
	elementBytes    = 16
	pageNumberBytes = 8
	metaBytes       = 64

	branchFlag   = 0x01
	leafFlag     = 0x02
	freelistFlag = 0x10
)

// maxTreeDepth is far more than any sound tree has.
const maxTreeDepth = 16

// native is the byte order of bbolt's numbers.
var native = binary.NativeEndian

// metaPage is the start of one of the first two pages. Commits write them in turn.
type metaPage [pageHeaderBytes + metaBytes]byte

// The offsets of a metaPage's numbers.
const (
	pageSizeAt  = 24
	rootAt      = 32
	freelistAt  = 48
	pageCountAt = 56
	txAt        = 64
	checksumAt  = 72
)

func (m *metaPage) at(offset int) uint64 { return native.Uint64(m[offset:]) }

// sound reports whether the page passes its checksum.
func (m *metaPage) sound() bool { return m.soundAs(m.at(txAt)) }

// soundAs reports whether the page would pass its checksum if it had another transaction number.
func (m *metaPage) soundAs(tx uint64) bool {
	changed := *m
	native.PutUint64(changed[txAt:], tx)
	sum := fnv.New64a()
	_, _ = sum.Write(changed[pageHeaderBytes:checksumAt]) // A hash never fails.
	return sum.Sum64() == m.at(checksumAt)
}

// Checker accounts for the pages of one file.
type Checker struct {
	file     *os.File
	pageSize int64
	// meta is that of the last commit.
	meta *metaPage
	// claimed is the pages that were found to be free, or in a tree.
	claimed seqset.Set
}

// New checks what bbolt reads when it opens a file: the meta pages, the file's length, the list
// of free pages and the tree of top-level buckets.
func New(file *os.File) (*Checker, error) {
	c := &Checker{file: file, pageSize: int64(os.Getpagesize())}
	if err := c.readMeta(); err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if size := int64(c.meta.at(pageCountAt)) * c.pageSize; info.Size() < size {
		return nil, kv.Damaged("the file is cut short: it has %d bytes of %d", info.Size(), size)
	}
	return c, errors.Join(c.checkFreelist(), c.CheckTree(c.meta.at(rootAt)))
}

// readMeta finds the meta page of the last commit. It accepts damage to the other page only if
// that is provably the older one.
func (c *Checker) readMeta() error {
	var metas [metaPages]metaPage
	for i := range metas {
		m := &metas[i]
		if _, err := c.file.ReadAt(m[:], int64(i)*c.pageSize); err != nil {
			return kv.Damaged("the file is too short to be a job's")
		}
		if m.sound() && (c.meta == nil || m.at(txAt) > c.meta.at(txAt)) {
			c.meta = m
			c.pageSize = int64(native.Uint32(m[pageSizeAt:]))
		}
	}
	if c.meta == nil {
		return kv.Damaged("this is not a job's file, or its start is lost")
	}
	last := c.meta.at(txAt)
	for _, m := range metas {
		isOlder := m.at(txAt) == last-1 && !m.soundAs(last+1)
		if !m.sound() && !isOlder {
			return kv.Damaged("the page that marks a commit fails its checksum, and it may be the last")
		}
	}
	return nil
}

// SyncLastCommit makes sure that the last commit is on disk. A process may have died before its
// sync, or the sync may have failed. The meta page is written again first, since a system may
// count a page as clean after a failed sync.
func (c *Checker) SyncLastCommit() error {
	offset := int64(c.meta.at(txAt)%metaPages) * c.pageSize
	if _, err := c.file.WriteAt(c.meta[:], offset); err != nil && !kv.IsFull(err) {
		return err
	}
	return c.file.Sync()
}

// claim notes that a page has a use. A page may have only one.
func (c *Checker) claim(page uint64) error {
	if page < metaPages || page >= c.meta.at(pageCountAt) || c.claimed.Has(page) {
		return kv.Damaged("page %d is out of place", page)
	}
	c.claimed.Add(page)
	return nil
}

// read returns some bytes from an offset in a page. They may run on into later pages.
func (c *Checker) read(page uint64, offset, size int64) ([]byte, error) {
	count := c.meta.at(pageCountAt)
	if page >= count || size < 0 || size > int64(count-page)*c.pageSize-offset {
		return nil, kv.Damaged("page %d is out of place", page)
	}
	b := make([]byte, size)
	_, err := c.file.ReadAt(b, int64(page)*c.pageSize+offset)
	return b, err
}

// header returns a page's kind and its number of elements.
func (c *Checker) header(page uint64) (flags uint16, count int64, err error) {
	b, err := c.read(page, 0, pageHeaderBytes)
	if err != nil {
		return 0, 0, err
	}
	if native.Uint64(b) != page {
		return 0, 0, kv.Damaged("page %d has the header of another", page)
	}
	return native.Uint16(b[8:]), int64(native.Uint16(b[10:])), nil
}

// checkFreelist claims the free pages, and the page that lists them.
func (c *Checker) checkFreelist() error {
	const longCount = 0xffff // A header with this count is followed by the true one.
	page := c.meta.at(freelistAt)
	flags, count, err := c.header(page)
	if err != nil {
		return err
	}
	if flags != freelistFlag {
		return kv.Damaged("page %d is not the list of free pages", page)
	}
	offset := int64(pageHeaderBytes)
	if count == longCount {
		b, err := c.read(page, offset, pageNumberBytes)
		if err != nil {
			return err
		}
		count = int64(native.Uint64(b))
		offset += pageNumberBytes
	}
	list, err := c.read(page, offset, pageNumberBytes*count)
	for ; len(list) > 0 && err == nil; list = list[pageNumberBytes:] {
		err = c.claim(native.Uint64(list))
	}
	return errors.Join(err, c.claim(page))
}

// CheckTree claims the pages of a bucket's tree, a level at a time. The first page of a level
// says whether all of them are leaves.
func (c *Checker) CheckTree(root uint64) error {
	if root == 0 { // A small bucket is stored inside its parent's page.
		return nil
	}
	level := []uint64{root}
	for range maxTreeDepth {
		for _, page := range level {
			if err := c.claim(page); err != nil {
				return err
			}
		}
		flags, _, err := c.header(level[0])
		if err != nil || flags == leafFlag {
			return err
		}
		var below []uint64
		for _, page := range level {
			below, err = c.appendChildren(below, page)
			if err != nil {
				return err
			}
		}
		level = below
	}
	return kv.Damaged("the tree at page %d is too deep", root)
}

// appendChildren appends the page numbers that a branch holds.
func (c *Checker) appendChildren(children []uint64, page uint64) ([]uint64, error) {
	flags, count, err := c.header(page)
	if err != nil {
		return nil, err
	}
	if flags != branchFlag || count == 0 {
		return nil, kv.Damaged("page %d is not a branch", page)
	}
	elements, err := c.read(page, pageHeaderBytes, count*elementBytes)
	for ; len(elements) > 0; elements = elements[elementBytes:] {
		children = append(children, native.Uint64(elements[elementBytes-pageNumberBytes:]))
	}
	return children, err
}
