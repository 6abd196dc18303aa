package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"
	"syscall"
	"unicode"

	"github.com/rivo/uniseg"

	"github.com/errata-stream/errata/internal/cell"
)

type format string

const (
	formatAuto   format = "auto"
	formatTable  format = "table"
	formatJSON   format = "json"
	formatNDJSON format = "ndjson"
	formatCSV    format = "csv"
	// formatParquet is only for rows.
	formatParquet format = "parquet"
)

// maxPendingRows is how many rows of a table are measured before any is printed.
const maxPendingRows = 1000

// layout is how items of one type look in a table or in CSV.
type layout[T any] struct {
	header []string
	cells  func(T) []string
}

// printer writes a list to standard output, in bounded memory.
type printer[T any] struct {
	layout[T]
	format  format
	out     *bufio.Writer
	items   int        // It counts the items so far.
	pending [][]string // These rows of a table or of CSV are not yet written.
	widths  []int      // They are those of the columns, and only grow.
}

func newPrinter[T any](f format, l layout[T]) *printer[T] {
	return &printer[T]{layout: l, format: f, out: bufio.NewWriter(os.Stdout), widths: make([]int, len(l.header))}
}

func (p *printer[T]) add(item T) error {
	p.items++
	switch p.format {
	case formatJSON:
		separator := ",\n"
		if p.items == 1 {
			separator = "[\n"
		}
		return p.write(separator + jsonText(item))
	case formatNDJSON:
		return p.write(jsonText(item) + "\n")
	}
	if p.items == 1 {
		p.addRow(p.header)
	}
	p.addRow(p.cells(item))
	if len(p.pending) >= maxPendingRows {
		return p.flush()
	}
	return nil
}

func (p *printer[T]) addRow(cells []string) {
	shown := make([]string, len(cells))
	for i, text := range cells {
		if p.format == formatCSV {
			shown[i] = string(cell.Append(nil, printable(text, "\t\n")))
		} else {
			shown[i] = cell.Defuse(printable(text, ""))
			p.widths[i] = max(p.widths[i], min(uniseg.StringWidth(shown[i]), maxPadding))
		}
	}
	p.pending = append(p.pending, shown)
}

// maxPadding keeps one long cell from widening every row.
const maxPadding = 60

func (p *printer[T]) flush() error {
	for _, cells := range p.pending {
		line := strings.Join(cells, ",")
		if p.format == formatTable {
			for i, text := range cells {
				cells[i] += strings.Repeat(" ", max(0, p.widths[i]-uniseg.StringWidth(text)))
			}
			line = strings.TrimRight(strings.Join(cells, "  "), " ")
		}
		_ = p.write(line + "\n") // Flush returns the error too.
	}
	p.pending = p.pending[:0]
	return outputError(p.out.Flush())
}

// end completes the list. One that failed is only flushed, so that its JSON cannot pass for whole.
func (p *printer[T]) end(failure error) error {
	switch {
	case failure != nil:
		_ = p.flush()
		return failure
	case p.format == formatJSON && p.items == 0:
		_ = p.write("[]\n")
	case p.format == formatJSON:
		_ = p.write("\n]\n")
	case p.format != formatNDJSON && p.items == 0:
		p.addRow(p.header)
	}
	return p.flush()
}

func (p *printer[T]) write(text string) error {
	_, err := p.out.WriteString(text)
	return outputError(err)
}

func outputError(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return errOutputClosed
	}
	return err
}

func printAll[T any](f format, l layout[T], items iter.Seq2[T, error]) error {
	p := newPrinter(f, l)
	for item, err := range items {
		if err == nil {
			err = p.add(item)
		}
		if err != nil {
			return p.end(err)
		}
	}
	return p.end(nil)
}

func printSlice[T any](f format, l layout[T], items []T) error {
	return printAll(f, l, func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	})
}

// printOne prints an item that is no list, so that JSON has no array around it.
func printOne[T any](f format, l layout[T], item T) error {
	if f == formatJSON {
		f = formatNDJSON
	}
	return printSlice(f, l, []T{item})
}

func printLine(text string) error {
	_, err := fmt.Println(text)
	return outputError(err)
}

// jsonText returns a value as one line of JSON, with no character that a terminal acts on.
func jsonText(value any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // The value is plain data, or JSON that has been read.
	return printable(strings.TrimSuffix(text.String(), "\n"), "")
}

// printable escapes, as JSON does, the characters that could drive a terminal or reorder its text.
func printable(text, keep string) string {
	unsafe := func(c rune) bool {
		return (unicode.IsControl(c) || c > unicode.MaxLatin1 && unicode.In(c, unicode.Bidi_Control, unicode.Zl, unicode.Zp)) &&
			!strings.ContainsRune(keep, c)
	}
	text = strings.ToValidUTF8(text, "\ufffd")
	if !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var out strings.Builder
	for _, c := range text {
		if unsafe(c) {
			fmt.Fprintf(&out, `\u%04x`, c)
		} else {
			out.WriteRune(c)
		}
	}
	return out.String()
}
