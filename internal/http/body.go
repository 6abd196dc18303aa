package http

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
)

const (
	// maxSettingsBytes is the limit on a body that holds no events.
	maxSettingsBytes = 1 << 20
	// maxTrustedLength is how much is allocated on a Content-Length's word.
	maxTrustedLength = 4 << 20
)

// batchMemory is the large buffers of one batch. Fresh ones for each would have the
// collector run many times a second.
type batchMemory struct {
	body  []byte
	lines []event.Line
}

var spareBatches = sync.Pool{New: func() any { return new(batchMemory) }}

// release hands the buffers on, once nothing points into them.
func (m *batchMemory) release() {
	if clear(m.lines); cap(m.body) <= 2*maxTrustedLength {
		spareBatches.Put(m)
	}
}

// readBody returns a body of at most limit bytes, decompressed. The Content-Type is
// not consulted, since curl -d sends that of a form.
func readBody(r *http.Request, limit int64) ([]byte, error) { return readBodyInto(nil, r, limit) }

func readBodyInto(spare []byte, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	sent := &io.LimitedReader{R: r.Body, N: limit + 1}
	plain, encoding, err := decompress(sent, r.Header.Get("Content-Encoding"), limit)
	body := bytes.NewBuffer(spare[:0])
	if err == nil {
		defer func() { _ = plain.Close() }() // its errors are those of Read
		body.Grow(int(min(max(r.ContentLength, 0), maxTrustedLength)) + bytes.MinRead)
		_, err = body.ReadFrom(io.LimitReader(plain, limit+1))
	}
	_, refused := errors.AsType[*fault.Error](err)
	switch {
	case int64(body.Len()) > limit || sent.N == 0 ||
		errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrWindowSizeExceeded):
		return nil, tooLarge(limit)
	case err != nil && !refused:
		return nil, fault.New(fault.InvalidRequest, "the %s body cannot be read to its end: %v", encoding, err)
	}
	return body.Bytes(), err
}

func tooLarge(limit int64) error {
	return fault.New(fault.TooLarge, "the body is over the limit of %d bytes (%d MiB), decompressed: "+
		"send it in parts; for events, --max-request-bytes raises the limit", limit, limit>>20)
}

// decompress goes by the header, or without one by how the body starts: no JSON
// text starts as gzip or zstd does.
func decompress(sent io.Reader, header string, limit int64) (plain io.ReadCloser, encoding string, err error) {
	body := bufio.NewReaderSize(sent, 16)
	start, _ := body.Peek(4) // an error comes again on Read
	switch header = strings.ToLower(strings.TrimSpace(header)); {
	case header == "gzip" || header == "x-gzip" || header == "" && bytes.HasPrefix(start, []byte("\x1f\x8b")):
		plain, err = gzip.NewReader(body)
		return plain, "gzip", err
	case header == "zstd" || header == "" && string(start) == "\x28\xb5\x2f\xfd":
		const usualWindowBytes = 8 << 20 // what encoders ask for, however small their input
		decoder, err := zstd.NewReader(body, zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderMaxMemory(uint64(max(limit, usualWindowBytes))))
		if err != nil {
			return nil, "zstd", err
		}
		return decoder.IOReadCloser(), "zstd", nil
	case header == "" || header == "identity":
		return io.NopCloser(body), "request", nil
	}
	return nil, "", badParameter("Content-Encoding", "%s is not gzip or zstd", fault.Quote(header))
}
