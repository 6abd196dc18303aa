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
)

const batchLines = 10_000

// shape is the arguments of gen.go.
type shape struct {
	lines, keys int
	// perMs is the number of events in a millisecond of event time, or 0 for 10.
	perMs       int
	corrections float64
	uuids       bool
	inTurn      bool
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
	gen := command("go", "run", "bench/gen.go", fmt.Sprint("-n=", s.lines), fmt.Sprint("-keys=", s.keys),
		fmt.Sprint("-per-ms=", cmp.Or(s.perMs, 10)), fmt.Sprint("-corrections=", s.corrections), fmt.Sprint("-uuids=", s.uuids), fmt.Sprint("-in-turn=", s.inTurn))
	gen.Stdout = file
	b.inputs[s] = file.Name()
	// Synced, so that writing it out does not compete with what is measured.
	return file.Name(), errors.Join(gen.Run(), file.Sync(), file.Close())
}

// batches yields a file in pieces of a number of lines. It reads as it goes, as Flink
// does, and a piece stays valid while that many later ones are yielded.
func batches(path string, lines, valid int) iter.Seq2[[]byte, error] {
	const maxLineBytes = 128
	return func(yield func([]byte, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			yield(nil, err)
			return
		}
		defer func() { _ = file.Close() }()
		buffers := make([]byte, (valid+1)*lines*maxLineBytes)
		for offset, turn := int64(0), 0; ; turn = (turn + 1) % (valid + 1) {
			buffer := buffers[turn*lines*maxLineBytes:][:lines*maxLineBytes]
			read, err := file.ReadAt(buffer, offset)
			size := 0
			for n := 0; n < lines && size < read; n++ {
				size += bytes.IndexByte(buffer[size:read], '\n') + 1
			}
			if errors.Is(err, io.EOF) {
				err = nil
			}
			if size == 0 && err == nil || !yield(buffer[:size], err) {
				return
			}
			offset += int64(size)
		}
	}
}
