package http

import (
	"math/bits"
	"sync"

	"github.com/errata-stream/errata/internal/event"
)

// Fresh buffers for each batch would have the collector run many times a second.

const (
	minBufferBytes = 1 << 10
	maxSpareLog2   = 23 // 8 MiB
	maxSpareLines  = 1 << 17
)

// spareBuffers holds, at i, buffers of 1<<i bytes.
var spareBuffers [maxSpareLog2 + 1]sync.Pool

// sparesOf returns nil for a size that is not kept.
func sparesOf(size int) *sync.Pool {
	if size > 1<<maxSpareLog2 || bits.OnesCount(uint(size)) != 1 {
		return nil
	}
	return &spareBuffers[bits.TrailingZeros(uint(size))]
}

// newBuffer returns an empty buffer of exactly that capacity.
func newBuffer(size int) []byte {
	if spares := sparesOf(size); spares != nil {
		if spare, ok := spares.Get().(*[]byte); ok {
			return (*spare)[:0]
		}
	}
	return make([]byte, 0, size)
}

// recycle hands a buffer on, once nothing points into it.
func recycle(buffer []byte) {
	if spares := sparesOf(cap(buffer)); spares != nil {
		spares.Put(&buffer)
	}
}

// batchMemory is the large buffers of one batch.
type batchMemory struct {
	body  []byte
	lines []event.Line
}

var spareBatches = sync.Pool{New: func() any { return new(batchMemory) }}

// release hands the buffers on, once nothing points into them. The body goes apart, so
// that a request gets a large one only by filling it.
func (m *batchMemory) release() {
	recycle(m.body)
	if m.body = nil; cap(m.lines) <= maxSpareLines {
		clear(m.lines)
		spareBatches.Put(m)
	}
}
