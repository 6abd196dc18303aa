package intake

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/errata-stream/errata/internal/fault"
)

var utf8Mark = []byte("\ufeff")

// Encoding is how a text's characters are written.
type Encoding struct {
	// Name is "" if nothing says. A table's cell is then UTF-8 if it is valid as that,
	// and else Windows-1252, so that no part of a file decides for another.
	Name    string
	Mark    int               // the length of the byte order mark
	Charset encoding.Encoding // nil if the bytes are taken as they are
}

var (
	utf16LE = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	utf16BE = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
)

// DetectEncoding goes by a text's first four bytes, and then by a charset, which may be "".
func DetectEncoding(start []byte, charset string) (Encoding, error) {
	switch s := string(start[:min(len(start), 4)]); {
	case bytes.HasPrefix(start, utf8Mark):
		return Encoding{"utf-8", 3, nil}, nil
	case s == "\xff\xfe\x00\x00":
		return Encoding{"utf-32le", 4, utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)}, nil
	case s == "\x00\x00\xfe\xff":
		return Encoding{"utf-32be", 4, utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)}, nil
	case len(s) >= 2 && s[:2] == "\xff\xfe":
		return Encoding{"utf-16le", 2, utf16LE}, nil
	case len(s) >= 2 && s[:2] == "\xfe\xff":
		return Encoding{"utf-16be", 2, utf16BE}, nil
	case len(s) == 4 && s[0] != 0 && s[1] == 0 && s[2] != 0 && s[3] == 0:
		return Encoding{"utf-16le", 0, utf16LE}, nil
	case len(s) == 4 && s[0] == 0 && s[1] != 0 && s[2] == 0 && s[3] != 0:
		return Encoding{"utf-16be", 0, utf16BE}, nil
	case charset == "":
		return Encoding{}, nil
	case charset == "utf-8" || charset == "us-ascii":
		return Encoding{Name: "utf-8"}, nil
	}
	known, err := htmlindex.Get(charset)
	if err != nil || known == encoding.Replacement {
		return Encoding{}, badHeader("Content-Type", "the charset %s is not known: name one such as utf-8 or windows-1252", fault.Quote(charset))
	} else if known == unicode.UTF8 {
		return Encoding{Name: "utf-8"}, nil
	}
	return Encoding{Name: charset, Charset: known}, nil
}

// toUTF8 copies a body only if it is in another encoding. declared is whether anything
// said which it is in.
func toUTF8(body []byte, charset string) (text []byte, declared bool, err error) {
	e, err := DetectEncoding(body, charset)
	if err != nil || e.Charset == nil {
		return body[e.Mark:], e.Name != "", err
	}
	text, err = e.Charset.NewDecoder().Bytes(body[e.Mark:])
	if at := bytes.IndexRune(text, utf8.RuneError); err != nil || at >= 0 {
		return nil, true, undecodable(e.Name, 1+bytes.Count(text[:max(at, 0)], newline))
	}
	return text, true, nil
}

func undecodable(name string, line int) error {
	err := fault.New(fault.InvalidRequest, "the text is not valid %s: it is cut short, or needs another charset in Content-Type", name)
	err.Line = line
	return err
}

// fromWindows reads text that is not valid UTF-8 as Windows-1252. It fails if some of
// the text is UTF-8 all the same, or is not in that charset either.
func fromWindows(text string) (string, bool) {
	var out []rune
	for i, c := range text {
		if c >= utf8.RuneSelf && c != utf8.RuneError {
			return "", false
		} else if c = charmap.Windows1252.DecodeByte(text[i]); c == utf8.RuneError {
			return "", false
		}
		out = append(out, c)
	}
	return string(out), true
}

// isWorkbook reports whether a file is a spreadsheet program's own.
func isWorkbook(start []byte) bool {
	return bytes.HasPrefix(start, []byte("PK\x03\x04")) || bytes.HasPrefix(start, []byte("\xd0\xcf\x11\xe0"))
}

var newline = []byte("\n")

// lineEnds turns CRLF and CR into LF.
type lineEnds struct{ afterCR bool }

func (l *lineEnds) Reset() { l.afterCR = false }

func (l *lineEnds) Transform(dst, src []byte, _ bool) (written, read int, err error) {
	for ; read < len(src); read++ {
		c := src[read]
		switch {
		case written == len(dst):
			return written, read, transform.ErrShortDst
		case c == '\r' || c == '\n' && !l.afterCR:
			dst[written], written = '\n', written+1
		case c != '\n':
			dst[written], written = c, written+1
		}
		l.afterCR = c == '\r'
	}
	return written, read, nil
}
