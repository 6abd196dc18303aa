// Package charset turns the bytes of a request or a file into UTF-8 with no byte order
// mark at its start. Whoever takes bytes from outside calls it once, and passes on text.
//
// UTF-8 is passed on unchecked, so that a parser can refuse one line and keep the others.
package charset

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"mime"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/errata-stream/errata/internal/fault"
)

const (
	// Mark is the byte order mark in UTF-8. It can appear inside a text where files were
	// concatenated.
	Mark = "\ufeff"
	// headBytes is how much of a text's start decides its encoding.
	headBytes = 4
)

// Encoding names what a text was written in.
type Encoding string

// Undeclared is the encoding of a text that has no mark and no label, and is not UTF-16.
const Undeclared Encoding = ""

// detect chooses an encoding by a text's mark, else by the zero bytes of UTF-16, and else by
// a label, which may be "". The decoder is nil if the bytes are taken as they are.
func detect(start []byte, label string) (Encoding, transform.Transformer, error) {
	head := start[:min(len(start), headBytes)]
	byMark := unicode.BOMOverride(transform.Nop)
	_, markBytes, _ := byMark.Transform(nil, head, true) // With no room to write, it reads only a mark.
	byMark.Reset()
	switch {
	case string(head) == "\xff\xfe\x00\x00" || string(head) == "\x00\x00\xfe\xff": // BOMOverride does not know these marks.
		return "utf-32", utf32.UTF32(utf32.BigEndian, utf32.UseBOM).NewDecoder(), nil
	case markBytes == len(Mark):
		return "utf-8", nil, nil
	case markBytes > 0:
		return "utf-16", byMark, nil
	case len(head) == headBytes && head[0] != 0 && head[1] == 0 && head[2] != 0 && head[3] == 0:
		label = "utf-16le"
	case len(head) == headBytes && head[0] == 0 && head[1] != 0 && head[2] == 0 && head[3] != 0:
		label = "utf-16be"
	case label == "":
		return Undeclared, nil, nil
	}
	known, err := htmlindex.Get(label)
	switch {
	case err != nil || known == encoding.Replacement:
		return Undeclared, nil, fault.InField(fault.InvalidRequest, "Content-Type",
			"the charset %s is not known: name one such as utf-8 or windows-1252", fault.Quote(label))
	case known == unicode.UTF8 || label == "us-ascii": // The index takes ASCII for Windows-1252.
		return "utf-8", nil, nil
	}
	return Encoding(label), known.NewDecoder(), nil
}

// ParseContentType returns the media type and the charset label of a Content-Type, in lower case.
func ParseContentType(header string) (media, label string) {
	media, _, hasParameters := strings.Cut(header, ";")
	if hasParameters {
		_, parameters, _ := mime.ParseMediaType(header)
		label = parameters["charset"]
	}
	return strings.ToLower(strings.TrimSpace(media)), strings.ToLower(label)
}

// Decode returns the text of a whole body, and refuses bytes that are no character in its
// encoding. The label is the charset of a Content-Type in lower case, or "". Of UTF-8,
// Decode reads only the start, and returns a slice of the data.
func Decode(data []byte, label string) ([]byte, Encoding, error) {
	name, decoder, err := detect(data, label)
	if err != nil {
		return nil, name, err
	}
	text := data
	if decoder != nil {
		text, _, err = transform.Bytes(decoder, data)
		valid := validLength(decoder, data, text)
		if err != nil || valid < len(text) {
			refusal := fault.New(fault.InvalidRequest, "the text is not valid %s: it is cut short, or is in another charset", name)
			refusal.Line = 1 + bytes.Count(text[:valid], []byte("\n"))
			return nil, name, refusal
		}
	}
	// A program that keeps the mark when it reads a file, and adds one when it writes, leaves several.
	return bytes.TrimLeft(text, Mark), name, nil
}

// NewReader is Decode for a stream of any length, which has no label. It does not refuse
// bytes that are no character in UTF-16 or UTF-32, and gives U+FFFD for them.
func NewReader(source io.Reader) (io.Reader, Encoding, error) {
	text := bufio.NewReader(source)
	head, err := text.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, Undeclared, err
	}
	name, decoder, err := detect(head, "")
	if err != nil {
		return nil, name, err
	}
	if decoder != nil {
		text = bufio.NewReader(transform.NewReader(text, decoder))
	}
	for {
		next, err := text.Peek(len(Mark))
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, name, err
		}
		if string(next) != Mark {
			return text, name, nil
		}
		_, _ = text.Discard(len(Mark)) // It was peeked at.
	}
}

// writtenReplacements is U+FFFD in UTF-16 and UTF-32, in both byte orders.
var writtenReplacements = []string{"\xfd\xff", "\xff\xfd", "\xfd\xff\x00\x00", "\x00\x00\xff\xfd"}

// validLength returns how much of a decoded text stands before the first bytes that were no
// character. A decoder gives U+FFFD for those and reports nothing, so it is run again, up to
// each U+FFFD, to see whether the data has that character itself.
func validLength(decoder transform.Transformer, data, text []byte) int {
	const replacement = "\ufffd"
	decoder.Reset()
	for valid := 0; ; valid += len(replacement) {
		before := bytes.Index(text[valid:], []byte(replacement))
		if before < 0 {
			return len(text)
		}
		// Each call writes the same text over again, and stops when its part of it is full.
		_, skipped, _ := decoder.Transform(text[valid:valid+before], data, true)
		data = data[skipped:]
		valid += before
		_, read, _ := decoder.Transform(text[valid:valid+len(replacement)], data, true)
		if !slices.Contains(writtenReplacements, string(data[:read])) {
			return valid
		}
		data = data[read:]
	}
}

// Cell returns a cell of a table as valid UTF-8, if it can. In a text whose encoding is undeclared,
// a cell that is not UTF-8 is read as Windows-1252, unless part of the cell is valid UTF-8. Each
// cell is decoded by itself, so the result does not depend on where a file is cut.
func (e Encoding) Cell(cell string) (text string, ok bool) {
	if utf8.ValidString(cell) {
		return cell, true
	}
	if e != Undeclared {
		return "", false
	}
	var decoded []rune
	for i, asUTF8 := range cell {
		asWindows := charmap.Windows1252.DecodeByte(cell[i])
		if asUTF8 >= utf8.RuneSelf && asUTF8 != utf8.RuneError || asWindows == utf8.RuneError {
			return "", false
		}
		decoded = append(decoded, asWindows)
	}
	return string(decoded), true
}
