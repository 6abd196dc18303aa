package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/intake"
)

// batch is a part of a file, as one request's body.
type batch struct {
	body        []byte
	contentType string
	fileLine    func(line int) int // It gives the file's line for a line of the body.
}

// batchLimits ends a batch with the event that reaches one of them.
type batchLimits struct {
	events, bytes int
	linger        time.Duration // It is how long a batch of JSON waits to be filled, or 0 for ever.
}

// nextBatch returns a file's next batch, or io.EOF after the last one.
type nextBatch func() (batch, error)

// cutFile finds out whether a file holds JSON or a table, and cuts it into batches. It does not
// call fields for a file that starts as JSON. Reading ahead ends with ctx.
func cutFile(ctx context.Context, file io.Reader, limits batchLimits, fields func() (intake.Fields, error)) (nextBatch, error) {
	plain, err := decompress(file)
	if err != nil {
		return nil, err
	}
	decoded, encoding, err := charset.NewReader(plain)
	if err != nil {
		return nil, err
	}
	text := bufio.NewReaderSize(decoded, intake.SampleBytes)
	var start []byte
	for n := 1; n <= text.Size(); n++ { // It goes a byte at a time, since a stream may have no more yet.
		start, err = peek(text, n)
		if err != nil {
			return nil, err
		}
		if len(start) < n || len(bytes.Trim(start[n-1:], whitespace)) > 0 {
			break
		}
	}
	if intake.StartsAsJSON(start) {
		return cutJSON(ctx, text, limits), nil
	}
	if isParquet, err := startsAsParquet(text); isParquet || err != nil {
		return nil, cmp.Or(err, errors.New("this is a Parquet file inside gzip or zstd: decompress it first"))
	}
	used, err := fields()
	if err != nil {
		return nil, err
	}
	if !used.TakesTables() { // Debezium's changes can start with a tombstone, which is null.
		return cutJSON(ctx, text, limits), nil
	}
	sample, err := peek(text, intake.SampleBytes)
	if err != nil {
		return nil, err
	}
	if intake.HoldsJSON(sample, used) {
		return cutJSON(ctx, text, limits), nil
	}
	table, err := intake.OpenTable(text, encoding, used)
	if err != nil {
		return nil, err
	}
	if table.Skipped > 0 {
		warn("the header is on line %d, and %d row(s) above it were skipped", table.HeaderLine, table.Skipped)
	}
	return func() (batch, error) {
		part, err := table.Cut(limits.events, limits.bytes)
		return batch{part.Body, part.ContentType, func(line int) int { return line + part.LineOffset }}, err
	}, nil
}

func cutJSON(ctx context.Context, text io.Reader, limits batchLimits) nextBatch {
	records := make(chan record, 64)
	var end error // It is set before records is closed.
	go func() {
		defer close(records)
		for reader := newRecordReader(text); end == nil; {
			var r record
			r, end = reader.next()
			if end == nil {
				select {
				case records <- r:
				case <-ctx.Done():
					end = ctx.Err()
				}
			}
		}
	}()
	return func() (batch, error) {
		var (
			body  []byte
			lines []int
			due   <-chan time.Time
		)
		for full := false; !full; {
			select {
			case r, more := <-records:
				if !more && (len(lines) == 0 || !errors.Is(end, io.EOF)) {
					return batch{}, end
				}
				if more {
					body = append(append(body, r.text...), '\n')
					lines = append(lines, r.line)
				}
				full = !more || len(lines) >= limits.events || len(body) >= limits.bytes
				if due == nil && limits.linger > 0 {
					due = time.After(limits.linger)
				}
			case <-due:
				full = true
			}
		}
		return batch{body, "application/x-ndjson", func(line int) int { return lines[min(max(line, 1), len(lines))-1] }}, nil
	}
}
