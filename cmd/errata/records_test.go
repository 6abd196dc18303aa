package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func readRecords(source io.Reader) string {
	var found []string
	for reader := newRecordReader(source); ; {
		r, err := reader.next()
		if errors.Is(err, io.EOF) {
			return strings.Join(found, " | ")
		}
		if err != nil {
			line, _, _ := strings.Cut(err.Error(), ":")
			return strings.Join(append(found, "error: "+line), " | ")
		}
		found = append(found, fmt.Sprintf("%d %s", r.line, r.text))
	}
}

var recordCases = map[string]string{
	"":                                     "",
	"{\"a\":1}\r\n\r\n{\"b\":\"}\\\"\"}":   `1 {"a":1} | 3 {"b":"}\""}`,
	`{"a":1}{"b":2} {}`:                    `1 {"a":1} | 1 {"b":2} | 1 {}`,
	"{\n \"a\": [\n{}\n]\n}\n{\n}":         `1 {"a":[{}]} | 6 {}`,
	"{\"a\":\n{\"b\":1}\n{\"c\":1}":        `1 {"a": | 2 {"b":1} | 3 {"c":1}`,
	"{\"a\":\"x\n{}\noops\n[1]\n{":         `1 {"a":"x | 2 {} | 3 oops | 4 "[1]" | 5 {`,
	"{\n\"a\" 1\n}\n{}":                    "1 {\r\"a\" 1\r} | 4 {}",
	"[\n{\"a\":1},\n{\n\"b\":2}\n]\n[][7]": `2 {"a":1} | 3 {"b":2} | 6 7`,
	`["a,]", [{}]]`:                        `1 "a,]" | 1 "[{}]"`,
	"[{},\n]":                              `1 {} | error: line 2`,
	"[{}\n{}]":                             `1 {} | error: line 2`,
	"[{},\n{":                              `1 {} | error: line 2`,
	"[{}":                                  `1 {} | error: line 1`,
	"[{}]\n\n{}":                           `1 {} | error: line 3`,
}

func TestRecords(t *testing.T) {
	for text, want := range recordCases {
		if got := readRecords(strings.NewReader(text)); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestFailedReadIsNotAnEnd(t *testing.T) {
	source := io.MultiReader(strings.NewReader("{}\n{\"a\""), iotest.ErrReader(io.ErrUnexpectedEOF))
	if got := readRecords(source); got != "1 {} | error: unexpected EOF" {
		t.Errorf("got %q", got)
	}
}

func FuzzRecordsDoNotDependOnReads(f *testing.F) {
	for text := range recordCases {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		whole, bytewise := readRecords(strings.NewReader(text)), readRecords(iotest.OneByteReader(strings.NewReader(text)))
		if whole != bytewise || strings.Contains(whole, "\n") {
			t.Errorf("whole: %q\nbyte by byte: %q", whole, bytewise)
		}
	})
}
