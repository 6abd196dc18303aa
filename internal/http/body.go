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

	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/fault"
)

const (
	// maxSettingsBytes is the limit on a body that holds no events.
	maxSettingsBytes = 1 << 20
	// lineBytes is the memory that a parsed line takes, however short its text.
	lineBytes = 144
	// usualWindowBytes is the window that zstd encoders ask for, however small their input.
	usualWindowBytes = 8 << 20
	// gzipReaderBytes is about the memory that a gzip decoder takes.
	gzipReaderBytes = 64 << 10
)

// encoding is how a body is compressed. Its value is the word that errors have for such a body.
type encoding string

const (
	identity     encoding = "request"
	gzipEncoding encoding = "gzip"
	zstdEncoding encoding = "zstd"
)

// readBody returns a body of at most limit bytes, decompressed. The body and the lines that it
// may hold count against the memory in flight until the request is answered. The Content-Type
// is not consulted, since curl -d sends that of a form.
func readBody(r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	// All is received before a decoder is made, so a slow client takes only the memory of what it sent.
	body, err := readCounted(r, uploadOf(r), r.ContentLength, limit)
	if err != nil {
		uploadOf(r).abandon(limit)
		return nil, unreadable(identity, err)
	}
	how, err := encodingOf(r, body)
	if err != nil {
		return nil, err
	}
	if how != identity {
		body, err = inflate(r, how, body, limit)
		if err != nil {
			return nil, err
		}
	}
	return body, reserve(r, parsedBytes(body))
}

// readJSON returns the text of a body that can only be JSON. It also returns the body as it was
// sent, by which a repeat is recognised. A charset in Content-Type does not count, since clients
// name one that their JSON is not in.
func readJSON(r *http.Request, limit int64) (text bridge.Text, sent []byte, err error) {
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

// readCounted reads to the end, and reserves memory only as the bytes come. The length that the
// client announced, or -1, is not trusted: it only helps to choose the buffer's next size.
func readCounted(r *http.Request, from io.Reader, length, limit int64) ([]byte, error) {
	var text []byte
	for {
		if len(text) == cap(text) {
			size := nextBufferSize(int64(len(text)), length, limit)
			if err := reserve(r, size-int64(cap(text))); err != nil {
				return nil, err
			}
			full := text
			text = append(newBuffer(int(size)), full...)
			recycle(full)
		}
		n, err := from.Read(text[len(text):cap(text)])
		text = text[:len(text)+n]
		switch {
		case int64(len(text)) > limit:
			return nil, tooLarge(limit)
		case errors.Is(err, io.EOF):
			return text, nil
		case err != nil:
			return nil, err
		}
	}
}

// nextBufferSize returns the size of the buffer that takes the place of a full one. The largest
// has one byte more than the body or the limit, so that a Read can find the end, or the excess.
func nextBufferSize(filled, length, limit int64) int64 {
	size := max(2*filled, minBufferBytes)
	// A client that has begun to send a long body skips up to three pooled sizes, which saves copies.
	for range 3 {
		if filled > 0 && size <= min(length, maxPooledBytes/2) {
			size *= 2
		}
	}
	if size > maxPooledBytes && length >= filled {
		size = min(size, length+1)
	}
	if size >= limit {
		return limit + 1
	}
	return size
}

// parsedBytes estimates the memory that a body takes beside its text: the parsed lines, and their
// copy for the journal. A line is a line of text, an object or an element of an array.
func parsedBytes(body []byte) int64 {
	const maxLines, maxInvalidLines = 5_000_000, 100_000 // Parsing stops at these.
	lines := max(bytes.Count(body, []byte("\n")), bytes.Count(body, []byte("{")))
	// The body is not yet decoded, so its first visible ASCII character is taken for its start.
	start := bytes.TrimLeftFunc(body, func(c rune) bool { return c <= ' ' || c > '~' })
	if bytes.HasPrefix(start, []byte("[")) {
		lines = max(lines, min(bytes.Count(body, []byte(",")), maxInvalidLines))
	}
	return int64(len(body)) + lineBytes*int64(min(lines, maxLines)+1)
}

// inflate decompresses a body, and recycles the buffer that it was sent in. A zstd body gets a
// large window only if the usual one proves too small.
func inflate(r *http.Request, how encoding, sent []byte, limit int64) ([]byte, error) {
	defer recycle(sent)
	defer uploadOf(r).memory.give(int64(cap(sent)))
	attempt := func(window int64) ([]byte, error) {
		decoder, err := decompress(r, how, bytes.NewReader(sent), window)
		if err != nil {
			return nil, err
		}
		defer uploadOf(r).memory.give(how.decoderBytes(window))
		defer func() { _ = decoder.Close() }() // Its errors are those that Read has given.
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

// streamBody returns a reader of a body of any size, decompressed. The client may send at any
// rate, as long as it does not stall. The errors of this call and of the reader are faults.
func streamBody(r *http.Request) (io.ReadCloser, error) {
	u := uploadOf(r)
	u.anyRate = true
	sent := bufio.NewReader(u)
	start, _ := sent.Peek(4) // An error comes again on Read.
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

// streamedBody turns the errors of a decoder into faults.
type streamedBody struct {
	io.ReadCloser
	how encoding
}

func (b streamedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	if windowExceeded(err) {
		return n, fault.New(fault.TooLarge, "the zstd window is over the limit of 8 MiB: compress without --long and --ultra")
	}
	return n, unreadable(b.how, err)
}

// encodingOf returns how a body is compressed. It goes by the header, or without one by how the
// body starts, since no JSON text starts as gzip or zstd does.
func encodingOf(r *http.Request, start []byte) (encoding, error) {
	header := strings.ToLower(strings.TrimSpace(r.Header.Get("Content-Encoding")))
	switch {
	case header == "gzip" || header == "x-gzip" || header == "" && bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return gzipEncoding, nil
	case header == "zstd" || header == "" && bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")):
		return zstdEncoding, nil
	case header == "" || header == "identity":
		return identity, nil
	default:
		return "", badParameter("Content-Encoding", "%s is not gzip or zstd", fault.Quote(header))
	}
}

// decoderBytes returns the memory that a decoder takes.
func (how encoding) decoderBytes(window int64) int64 {
	if how == zstdEncoding {
		return window
	}
	return gzipReaderBytes
}

// decompress returns a decoder, whose memory it reserves.
func decompress(r *http.Request, how encoding, sent io.Reader, window int64) (io.ReadCloser, error) {
	if how == identity {
		return io.NopCloser(sent), nil
	}
	if err := reserve(r, how.decoderBytes(window)); err != nil {
		return nil, err
	}
	if how == gzipEncoding {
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

// unreadable turns an error from reading a body into a fault. It leaves nil, a fault and a
// cancellation as they are.
func unreadable(how encoding, err error) error {
	_, isFault := errors.AsType[*fault.Error](err)
	if err == nil || isFault || errors.Is(err, context.Canceled) {
		return err
	}
	return fault.New(fault.InvalidRequest, "the %s body cannot be read to its end: %v", how, err)
}

func tooLarge(limit int64) error {
	return fault.New(fault.TooLarge, "the body is over the limit of %d bytes (%d MiB), decompressed: "+
		"send it in parts; for events, --max-request-bytes raises the limit", limit, limit>>20)
}
