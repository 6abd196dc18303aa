package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/errata-stream/errata/internal/intake"
)

// inputFile is a file or standard input. A read that waits ends with the context.
type inputFile struct {
	io.Reader
	name  string
	size  int64 // It is -1 for a stream.
	close func()
	// regular is the file itself, or nil for a stream.
	regular *os.File
}

// isParquet looks at the file's first bytes, and leaves them to be read.
func (f *inputFile) isParquet() (bool, error) {
	buffered := bufio.NewReader(f.Reader)
	f.Reader = buffered
	return startsAsParquet(buffered)
}

func startsAsParquet(buffered *bufio.Reader) (bool, error) {
	// The byte after the magic starts a page's header or the footer, and is no part of a table's text.
	start, err := peek(buffered, len(intake.ParquetMagic)+1)
	rest, hasMagic := bytes.CutPrefix(start, []byte(intake.ParquetMagic))
	return hasMagic && len(rest) == 1 && rest[0] < ' ' && !bytes.ContainsAny(rest, whitespace), err
}

// readerAt lets the file be read in any order. It first copies a stream, which is unread, to a temporary file.
func (f *inputFile) readerAt() (io.ReaderAt, error) {
	if f.regular != nil {
		return f.regular, nil
	}
	spool, err := os.CreateTemp("", "errata-input-")
	if err != nil {
		return nil, err
	}
	closeStream := f.close
	f.close = func() {
		closeStream()
		_ = spool.Close()
		_ = os.Remove(spool.Name())
	}
	f.size, err = io.Copy(spool, f.Reader)
	return spool, err
}

// openFile opens a file, or standard input for the path "-".
func openFile(ctx context.Context, path string) (*inputFile, error) {
	f, name := os.Stdin, "standard input"
	if path != "-" {
		var err error
		f, err = os.Open(path)
		if err != nil {
			return nil, err
		}
		name = path
	}
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		return &inputFile{f, name, info.Size(), func() { _ = f.Close() }, f}, nil
	}
	r, w := io.Pipe()
	go func() {
		_, err := io.Copy(w, f)
		w.CloseWithError(err)
	}()
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	closeAll := func() {
		stop()
		_ = r.Close()
		_ = f.Close()
	}
	return &inputFile{r, name, -1, closeAll, nil}, nil
}

// decompress undoes gzip or zstd, if the first bytes are those of either.
func decompress(source io.Reader) (io.Reader, error) {
	r := bufio.NewReader(source)
	start, err := peek(r, 4)
	switch {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return gzip.NewReader(r)
	case string(start) == "\x28\xb5\x2f\xfd" || len(start) == 4 && start[0]&0xf0 == 0x50 && string(start[1:]) == "\x2a\x4d\x18":
		// With no concurrency the decoder has no goroutine, and needs no Close.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
	}
	return r, nil
}

// peek is Peek for which a short text is no error.
func peek(r *bufio.Reader, n int) ([]byte, error) {
	start, err := r.Peek(n)
	if err == io.EOF {
		err = nil
	}
	return start, err
}
