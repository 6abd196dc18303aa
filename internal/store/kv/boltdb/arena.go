package boltdb

import "sync"

const arenaBlockBytes = 256 << 10

type arenaBlock [arenaBlockBytes]byte

var spareBlocks = sync.Pool{New: func() any { return new(arenaBlock) }}

// arena is the memory of one transaction's values. bbolt copies them into pages when it commits, so the
// next transaction can have the same memory, and the garbage collector has that much less to do.
type arena struct {
	blocks []*arenaBlock
	// free is the rest of the last block.
	free []byte
}

func (a *arena) take(size int) []byte {
	const minBytes, maxBytes = 1 << 10, arenaBlockBytes / 4
	if size < minBytes || size > maxBytes {
		return make([]byte, size)
	}
	if size > len(a.free) {
		block := spareBlocks.Get().(*arenaBlock)
		a.blocks = append(a.blocks, block)
		a.free = block[:]
	}
	value := a.free[:size:size]
	a.free = a.free[size:]
	return value
}

// release follows the end of the transaction.
func (a *arena) release() {
	for _, block := range a.blocks {
		spareBlocks.Put(block)
	}
	*a = arena{}
}
