package charset_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/fault"
)

var (
	utf16LE = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	utf16BE = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	utf32LE = utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	utf32BE = utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
)

func encode(e encoding.Encoding, text string) string {
	data, _ := e.NewEncoder().String(text) // These encodings have every character.
	return data
}

func readStream(t *testing.T, data string) (string, charset.Encoding) {
	t.Helper()
	reader, name, err := charset.NewReader(iotest.OneByteReader(strings.NewReader(data)))
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return string(text), name
}

func TestBodiesAndStreamsGiveTheSameText(t *testing.T) {
	const want = "id\n\ufffd\ufffdKöln 😀\ufffd\n\ufeff\ufdff\ufffd"
	const marked = charset.Mark + want
	for data, wantName := range map[string]charset.Encoding{
		want:                                 charset.Undeclared,
		marked:                               "utf-8",
		charset.Mark + marked:                "utf-8",
		encode(utf16LE, want):                "utf-16le",
		encode(utf16BE, want):                "utf-16be",
		encode(utf16LE, marked):              "utf-16",
		encode(utf16BE, marked):              "utf-16",
		encode(utf16LE, charset.Mark+marked): "utf-16",
		encode(utf32LE, marked):              "utf-32",
		encode(utf32BE, marked):              "utf-32",
	} {
		text, name, err := charset.Decode([]byte(data), "")
		if string(text) != want || name != wantName || err != nil {
			t.Errorf("the body %q gives %q, %q, %v", data, text, name, err)
		}
		streamed, name := readStream(t, data)
		if streamed != want || name != wantName {
			t.Errorf("the stream %q gives %q, %q", data, streamed, name)
		}
	}
}

func TestShortTextsAndInvalidUTF8(t *testing.T) {
	for data, want := range map[string]string{
		"": "", "1": "1", "\xff\xfe": "", "\ufeff": "", "\xfe\xff\x001": "1", "\xef\xbb": "\xef\xbb", "\ufeffa\xff": "a\xff",
	} {
		text, _, err := charset.Decode([]byte(data), "")
		streamed, _ := readStream(t, data)
		if string(text) != want || streamed != want || err != nil {
			t.Errorf("%q gives %q, %v, and as a stream %q", data, text, err, streamed)
		}
	}
}

func TestALabelCountsOnlyIfTheBytesDoNotSay(t *testing.T) {
	for _, tc := range []struct{ data, label, want string }{
		{"\xcc\xe8\xf0", "windows-1251", "Мир"},
		{encode(utf16BE, "Мир\ufffd"), "utf-16be", "Мир\ufffd"},
		{"Мир", "us-ascii", "Мир"},
		{"\ufeffМир", "windows-1251", "Мир"},
		{encode(utf16BE, "\ufeffМир"), "klingon", "Мир"},
		{encode(utf16LE, "id"), "utf-8", "id"},
	} {
		text, _, err := charset.Decode([]byte(tc.data), tc.label)
		if string(text) != tc.want || err != nil {
			t.Errorf("%q in %s gives %q, %v", tc.data, tc.label, text, err)
		}
	}
}

func TestABodyIsRefusedAtTheLineThatIsNoText(t *testing.T) {
	const start = "\ufeffa\ufffd\nb"
	for _, tc := range []struct{ data, label string }{
		{encode(utf16LE, start) + "x", ""},
		{encode(utf16LE, start) + "\x3d\xd8", ""},
		{encode(utf16BE, start) + "\xde\x00" + encode(utf16BE, "\n\ufffd"), ""},
		{encode(utf32LE, start) + "\xfd\xff\x11\x00", ""},
		{"a\nb\xff\xfd", "windows-1253"},
	} {
		_, _, err := charset.Decode([]byte(tc.data), tc.label)
		if err == nil || fault.From(err).Code != fault.InvalidRequest || fault.From(err).Line != 2 {
			t.Errorf("%q gives %v", tc.data, err)
		}
	}
}

func TestAStreamGoesOnAfterBytesThatAreNoText(t *testing.T) {
	text, _ := readStream(t, encode(utf16LE, "\ufeffa")+"\x3d\xd8"+encode(utf16LE, "b"))
	if text != "a\ufffdb" {
		t.Errorf("got %q", text)
	}
}

func TestAFailedReadIsNotAnEnd(t *testing.T) {
	for _, start := range []string{"a", "\ufeffa"} {
		_, _, err := charset.NewReader(io.MultiReader(strings.NewReader(start), iotest.ErrReader(io.ErrClosedPipe)))
		if !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("after %q: %v", start, err)
		}
	}
}

func TestUTF8IsNotCopied(t *testing.T) {
	for _, mark := range []string{"", charset.Mark} {
		data := []byte(mark + "{}")
		text, _, _ := charset.Decode(data, "utf-8")
		if &text[0] != &data[len(mark)] {
			t.Errorf("%q was copied", data)
		}
	}
}
