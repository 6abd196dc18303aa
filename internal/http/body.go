package http

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/fault"
)

const (
	// maxSettingsBytes is the limit on a body that holds no events.
	maxSettingsBytes = 1 << 20
	// lineBytes is what a parsed line takes, however short its text.
	lineBytes = 144
	// usualWindowBytes is what zstd encoders ask for, however small their input.
	usualWindowBytes = 8 << 20
	gzipReaderBytes  = 64 << 10
)

// encoding is how a body is compressed, as an error names it.
type encoding string

const (
	identity encoding = "request"
	gzipped  encoding = "gzip"
	zstded   encoding = "zstd"
)

// readBody returns a body of at most limit bytes, decompressed. It and the lines that it
// may hold count against the memory in flight until the request is answered. The
// Content-Type is not consulted, since curl -d sends that of a form.
func readBody(r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	// All is received before a decoder is made, so a slow client holds only what it sent.
	body, err := readCounted(r, uploadOf(r), r.ContentLength, limit)
	if err != nil {
		uploadOf(r).abandon(limit)
		return nil, unreadable(identity, err)
	}
	how, err := encodingOf(r, body)
	if err == nil && how != identity {
		body, err = inflate(r, how, body, limit)
	}
	if err == nil {
		err = reserve(r, parsedBytes(body))
	}
	return body, err
}

// readJSON returns the text of a body that can only be JSON, and the body as sent, by which
// a repeat is known. A charset in Content-Type does not count: clients name one that their
// JSON is not in.
func readJSON(r *http.Request, limit int64) (text, sent []byte, err error) {
	sent, err = readBody(r, limit)
	if err != nil {
		return nil, nil, err
	}
	text, _, err = charset.Decode(sent, "")
	if int64(len(text)) > limit {
		return nil, nil, tooLarge(limit)
	}
	return text, sent, err
}

// readCounted reads to the end, and reserves memory as the bytes come: a length, which
// is -1 if unknown, only keeps the buffer from growing past it.
func readCounted(r *http.Request, from io.Reader, length, limit int64) (text []byte, err error) {
	for err == nil && int64(len(text)) <= limit {
		if len(text) == cap(text) {
			size := int64(max(2*cap(text), minBufferBytes))
			for step := 0; step < 3 && size <= min(length, 1<<maxSpareLog2/2) && len(text) > 0; step++ { // fewer copies
				size *= 2
			}
			if size > 1<<maxSpareLog2 && length >= int64(len(text)) {
				size = min(size, length+1)
			}
			if size >= limit {
				size = limit + 1
			}
			if err := reserve(r, size-int64(cap(text))); err != nil {
				return nil, err
			}
			full := text
			text = append(newBuffer(int(size)), full...)
			recycle(full)
		}
		var n int
		n, err = from.Read(text[len(text):cap(text)])
		text = text[:len(text)+n]
	}
	if int64(len(text)) > limit {
		return nil, tooLarge(limit)
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return text, nil
}

// parsedBytes estimates what a body takes beside its text: the lines, and their copy for
// the journal. A line is a line of text, an object or an element of an array.
func parsedBytes(body []byte) int64 {
	const maxLines, maxInvalidLines = 5_000_000, 100_000 // where parsing stops
	lines := max(bytes.Count(body, []byte("\n")), bytes.Count(body, []byte("{")))
	// The body is not yet decoded, so its first visible ASCII character is taken for its start.
	start := bytes.TrimLeftFunc(body, func(c rune) bool { return c <= ' ' || c > '~' })
	if bytes.HasPrefix(start, []byte("[")) {
		lines = max(lines, min(bytes.Count(body, []byte(",")), maxInvalidLines))
	}
	return int64(len(body)) + lineBytes*int64(min(lines, maxLines)+1)
}

// inflate decompresses what was sent, and recycles it.
func inflate(r *http.Request, how encoding, sent []byte, limit int64) ([]byte, error) {
	defer recycle(sent)
	defer uploadOf(r).memory.give(int64(cap(sent)))
	attempt := func(window int64) ([]byte, error) {
		decoder, err := decompress(r, how, bytes.NewReader(sent), window)
		if err != nil {
			return nil, err
		}
		defer uploadOf(r).memory.give(how.decoderBytes(window))
		defer func() { _ = decoder.Close() }() // its errors are those of Read
		return readCounted(r, decoder, -1, limit)
	}
	body, err := attempt(usualWindowBytes)
	if windowExceeded(err) && limit > usualWindowBytes {
		body, err = attempt(limit)
	}
	if windowExceeded(err) {
		return nil, tooLarge(limit)
	}
	return body, unreadable(how, err)
}

// streamBody returns a body of any size, decompressed, which only a stall ends early.
// Its errors, and those of its reads, are faults.
func streamBody(r *http.Request) (io.ReadCloser, error) {
	u := uploadOf(r)
	u.anyRate = true
	sent := bufio.NewReader(u)
	start, _ := sent.Peek(4) // an error comes again on Read
	how, err := encodingOf(r, start)
	if err != nil {
		return nil, err
	}
	decoder, err := decompress(r, how, sent, usualWindowBytes)
	if err != nil {
		return nil, unreadable(how, err)
	}
	return streamedBody{decoder, how}, nil
}

type streamedBody struct {
	io.ReadCloser
	how encoding
}

func (b streamedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	} else if windowExceeded(err) {
		return n, fault.New(fault.TooLarge, "the zstd window is over the limit of 8 MiB: compress without --long and --ultra")
	}
	return n, unreadable(b.how, err)
}

// encodingOf goes by the header, or without one by how the body starts: no JSON
// text starts as gzip or zstd does.
func encodingOf(r *http.Request, start []byte) (encoding, error) {
	switch header := strings.ToLower(strings.TrimSpace(r.Header.Get("Content-Encoding"))); {
	case header == "gzip" || header == "x-gzip" || header == "" && bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return gzipped, nil
	case header == "zstd" || header == "" && bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")):
		return zstded, nil
	case header == "" || header == "identity":
		return identity, nil
	default:
		return "", badParameter("Content-Encoding", "%s is not gzip or zstd", fault.Quote(header))
	}
}

func (how encoding) decoderBytes(window int64) int64 {
	if how == zstded {
		return window
	}
	return gzipReaderBytes
}

// decompress returns a decoder, whose memory it reserves.
func decompress(r *http.Request, how encoding, sent io.Reader, window int64) (io.ReadCloser, error) {
	if how == identity {
		return io.NopCloser(sent), nil
	} else if err := reserve(r, how.decoderBytes(window)); err != nil {
		return nil, err
	} else if how == gzipped {
		decoder, err := gzip.NewReader(sent)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return decoder, err
	}
	decoder, err := zstd.NewReader(sent, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(window)))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

func windowExceeded(err error) bool {
	return errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrWindowSizeExceeded)
}

// unreadable words an error that is not yet a fault.
func unreadable(how encoding, err error) error {
	if _, worded := errors.AsType[*fault.Error](err); err == nil || worded || errors.Is(err, context.Canceled) {
		return err
	}
	return fault.New(fault.InvalidRequest, "the %s body cannot be read to its end: %v", how, err)
}

func tooLarge(limit int64) error {
	return fault.New(fault.TooLarge, "the body is over the limit of %d bytes (%d MiB), decompressed: "+
		"send it in parts; for events, --max-request-bytes raises the limit", limit, limit>>20)
}
