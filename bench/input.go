package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
)

const batchLines, maxMeanLineBytes = 10_000, 512

// shape is the arguments of gen.go or, with auctions, the size of an input for Nexmark.
type shape struct {
	lines, keys int
	// perMs is the number of events in a millisecond of event time, or 0 for 10.
	perMs       int
	corrections float64
	uuids       bool
	inTurn      bool
	auctions    bool
}

// input returns the file of a shape, and generates it the first time.
func (b *bench) input(s shape) (string, error) {
	if path := b.inputs[s]; path != "" {
		return path, nil
	}
	file, err := os.Create(filepath.Join(b.scratch, fmt.Sprintf("input-%d.ndjson", len(b.inputs))))
	if err != nil {
		return "", err
	}
	b.inputs[s] = file.Name()
	// Synced, so that writing it out does not compete with what is measured.
	return file.Name(), errors.Join(s.write(file, b.Seed), file.Sync(), file.Close())
}

func (s shape) write(w io.Writer, seed uint64) error {
	if s.auctions {
		return writeAuctionEvents(w, s.lines, seed)
	}
	gen := command("go", "run", "bench/gen.go", fmt.Sprint("-seed=", seed), fmt.Sprint("-n=", s.lines), fmt.Sprint("-keys=", s.keys),
		fmt.Sprint("-per-ms=", cmp.Or(s.perMs, 10)), fmt.Sprint("-corrections=", s.corrections), fmt.Sprint("-uuids=", s.uuids), fmt.Sprint("-in-turn=", s.inTurn))
	gen.Stdout = w
	return gen.Run()
}

// batches yields a file in pieces of a number of lines. It reads as it goes, as Flink
// does, and a piece stays valid while that many later ones are yielded.
func batches(path string, lines, valid int) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			yield(nil, err)
			return
		}
		defer func() { _ = file.Close() }()
		buffers := make([][]byte, valid+1)
		// Each read is a little longer than the last piece, so that few bytes are read twice.
		wanted := lines * maxMeanLineBytes
		for offset, turn := int64(0), 0; ; {
			buffer := slices.Grow(buffers[turn][:0], wanted)[:wanted]
			buffers[turn] = buffer
			read, err := file.ReadAt(buffer, offset)
			size, whole := prefixOfLines(buffer[:read], lines)
			if !whole && err == nil {
				wanted *= 2
				continue
			}
			wanted = size + size/8 + maxMeanLineBytes
			if errors.Is(err, io.EOF) {
				err = nil
			}
			if size == 0 && err == nil || !yield(buffer[:size], err) {
				return
			}
			offset += int64(size)
			turn = (turn + 1) % len(buffers)
		}
	}
}

// prefixOfLines returns the size of a text's first lines, and whether it has so many.
func prefixOfLines(text []byte, lines int) (size int, whole bool) {
	for range lines {
		end := bytes.IndexByte(text[size:], '\n')
		if end < 0 {
			return size, false
		}
		size += end + 1
	}
	return size, true
}
