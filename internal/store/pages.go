package store

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"os"

	"github.com/errata-stream/errata/internal/seqset"
	bolt "go.etcd.io/bbolt"
)

// bbolt takes the frame of its file on trust. If the later of its two meta pages is
// damaged it goes back a commit in silence, and a wrong page number can show an old
// copy of a page, or send it round a loop until the process dies. So that frame is
// checked when a file is opened. Leaves, which are nearly all of it, are not read.

const (
	pageHeaderBytes = 16
	elementBytes    = 16
	metaBytes       = 64
	branchFlag      = 0x01
	leafFlag        = 0x02
	freelistFlag    = 0x10
	maxTreeDepth    = 16
)

var native = binary.NativeEndian

// metaPage is the start of one of the first two pages.
type metaPage [pageHeaderBytes + metaBytes]byte

// The offsets of a metaPage's numbers.
const (
	pageSizeAt = 24
	rootAt     = 32
	freelistAt = 48
	pageEndAt  = 56
	txAt       = 64
	checksumAt = 72
)

func (m *metaPage) at(offset int) uint64 { return native.Uint64(m[offset:]) }

func (m metaPage) soundAs(tx uint64) bool {
	native.PutUint64(m[txAt:], tx)
	sum := fnv.New64a()
	_, _ = sum.Write(m[pageHeaderBytes:checksumAt]) // never fails
	return sum.Sum64() == m.at(checksumAt)
}

func (m *metaPage) sound() bool { return m.soundAs(m.at(txAt)) }

// frame is a file whose pages are being accounted for.
type frame struct {
	file     *os.File
	pageSize int64
	metas    [2]metaPage
	meta     *metaPage  // the later
	taken    seqset.Set // pages that are free, or that a tree has
}

// readFrame checks what bbolt reads when it opens a file.
func readFrame(file *os.File) (*frame, error) {
	f := &frame{file: file, pageSize: int64(os.Getpagesize())}
	for i := range f.metas {
		if _, err := file.ReadAt(f.metas[i][:], int64(i)*f.pageSize); err != nil {
			return nil, damaged("the file is too short to be a job's")
		} else if m := &f.metas[i]; m.sound() && (f.meta == nil || m.at(txAt) > f.meta.at(txAt)) {
			f.meta, f.pageSize = m, int64(native.Uint32(m[pageSizeAt:]))
		}
	}
	if f.meta == nil {
		return nil, damaged("this is not a job's file, or its start is lost")
	}
	for _, m := range f.metas {
		if tx := f.meta.at(txAt); !m.sound() && (m.at(txAt) != tx-1 || m.soundAs(tx+1)) {
			return nil, damaged("the page that marks a commit fails its checksum, and it may be the last")
		}
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	} else if size := int64(f.meta.at(pageEndAt)) * f.pageSize; info.Size() < size {
		return nil, damaged("the file is cut short: it has %d bytes of %d", info.Size(), size)
	}
	return f, errors.Join(f.takeFreelist(), f.takeTree(f.meta.at(rootAt)))
}

// settle makes sure that the last commit is on disk. A process may have died, or a sync
// failed, between writing it and that.
func (f *frame) settle() error {
	if _, err := f.file.WriteAt(f.meta[:], int64(f.meta.at(txAt)%2)*f.pageSize); err != nil && !IsFull(err) {
		return err
	}
	return f.file.Sync()
}

func (f *frame) take(page uint64) error {
	if page < 2 || page >= f.meta.at(pageEndAt) || f.taken.Has(page) {
		return damaged("page %d is out of place", page)
	}
	f.taken.Add(page)
	return nil
}

// read returns some bytes from an offset in a page.
func (f *frame) read(page uint64, offset, size int64) ([]byte, error) {
	end := f.meta.at(pageEndAt)
	if page >= end || size < 0 || size > int64(end-page)*f.pageSize-offset {
		return nil, damaged("page %d is out of place", page)
	}
	b := make([]byte, size)
	_, err := f.file.ReadAt(b, int64(page)*f.pageSize+offset)
	return b, err
}

func (f *frame) header(page uint64) (flags uint16, count int64, err error) {
	b, err := f.read(page, 0, pageHeaderBytes)
	if err != nil {
		return 0, 0, err
	} else if native.Uint64(b) != page {
		return 0, 0, damaged("page %d has the header of another", page)
	}
	return native.Uint16(b[8:]), int64(native.Uint16(b[10:])), nil
}

func (f *frame) takeFreelist() error {
	const longCount = 0xffff // then the count comes first
	page, offset := f.meta.at(freelistAt), int64(pageHeaderBytes)
	flags, count, err := f.header(page)
	if err != nil {
		return err
	} else if flags != freelistFlag {
		return damaged("page %d is not the list of free pages", page)
	}
	if count == longCount {
		b, err := f.read(page, offset, 8)
		if err != nil {
			return err
		}
		offset, count = offset+8, int64(native.Uint64(b))
	}
	list, err := f.read(page, offset, 8*count)
	for ; len(list) > 0 && err == nil; list = list[8:] {
		err = f.take(native.Uint64(list))
	}
	return errors.Join(err, f.take(page))
}

// takeTree goes down a level at a time. The first page of each says what kind all are.
func (f *frame) takeTree(root uint64) error {
	if root == 0 { // the bucket is inside its parent's page
		return nil
	}
	level := []uint64{root}
	for range maxTreeDepth {
		for _, page := range level {
			if err := f.take(page); err != nil {
				return err
			}
		}
		if flags, _, err := f.header(level[0]); err != nil || flags == leafFlag {
			return err
		}
		var below []uint64
		for _, page := range level {
			children, err := f.children(page)
			if below = append(below, children...); err != nil {
				return err
			}
		}
		level = below
	}
	return damaged("the tree at page %d is too deep", root)
}

func (f *frame) children(page uint64) (children []uint64, err error) {
	flags, count, err := f.header(page)
	if err != nil {
		return nil, err
	} else if flags != branchFlag || count == 0 {
		return nil, damaged("page %d is not a branch", page)
	}
	elements, err := f.read(page, pageHeaderBytes, count*elementBytes)
	for ; len(elements) > 0; elements = elements[elementBytes:] {
		children = append(children, native.Uint64(elements[8:]))
	}
	return children, err
}

// takeBuckets checks the trees of a job's buckets.
func (f *frame) takeBuckets(tx *bolt.Tx) error {
	for _, name := range append(shelfNames(), checkpointBucket, idBucket) {
		b := tx.Bucket([]byte(name))
		if b == nil {
			return damaged("the bucket %s is missing", name)
		} else if err := f.takeTree(uint64(b.Root())); err != nil {
			return err
		}
	}
	runs := tx.Bucket([]byte(idBucket))
	return runs.ForEachBucket(func(name []byte) error { return f.takeTree(uint64(runs.Bucket(name).Root())) })
}
