package http

import (
	"math/bits"
	"sync"
)

// The buffers that bodies are read into, and that the changelog is rendered into, are pooled.
// A fresh one for each batch would have the garbage collector run many times a second.

const (
	minBufferBytes = 1 << 10
	maxPooledLog2  = 23
	maxPooledBytes = 1 << maxPooledLog2 // This is 8 MiB.
)

// bufferPools has, at index i, the pool of buffers of 1<<i bytes. With one pool for each size, a
// request gets a large buffer only by filling the smaller ones.
var bufferPools [maxPooledLog2 + 1]sync.Pool

// poolOf returns the pool of buffers of a size, or nil if that size is not pooled.
func poolOf(size int) *sync.Pool {
	if size > maxPooledBytes || bits.OnesCount(uint(size)) != 1 {
		return nil
	}
	return &bufferPools[bits.TrailingZeros(uint(size))]
}

// newBuffer returns an empty buffer of exactly that capacity.
func newBuffer(size int) []byte {
	if pool := poolOf(size); pool != nil {
		if pooled, ok := pool.Get().(*[]byte); ok {
			return (*pooled)[:0]
		}
	}
	return make([]byte, 0, size)
}

// recycle gives a buffer back. Nothing may point into it any more.
func recycle(buffer []byte) {
	if pool := poolOf(cap(buffer)); pool != nil {
		pool.Put(&buffer)
	}
}
