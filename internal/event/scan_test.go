package event

import (
	"bytes"
	"slices"
	"testing"
)

var scannedNames = []string{"id", "time", "a", ""}

// FuzzScanFlat checks that whatever the quick scanner takes, jsontext reads the same.
func FuzzScanFlat(f *testing.F) {
	for _, seed := range []string{
		`{"id":"e1","key":"k2","time":1700000000000,"value":-7.25}` + "\n{",
		`{ "id" : "a long enough string for words" , "a" : null , "" : false }`,
		`{"a":1,"a":2}`, `{"a":01}`, `{"a":1.}`, `{"a":-}`, `{"a":1e5}`, `{"a":truex}`, `{"a":1,}`, `{"a":1`, `{}`,
		`{"id":"12345678\"9"}`, "{\"id\":\"1234\x015678901\"}", "{\"id\":\"12345\xff678901\"}", `{"a":{"id":1}}`,
	} {
		f.Add([]byte(seed), []byte(seed))
		f.Add([]byte(`{"a":7}`), []byte(seed))
	}
	f.Fuzz(func(t *testing.T, earlier, text []byte) {
		got, want := make([][]byte, len(scannedNames)), make([][]byte, len(scannedNames))
		var flat flatScanner
		flat.scan(earlier, scannedNames, got)
		size := flat.scan(text, scannedNames, got)
		if size == 0 {
			return
		}
		var s scanner
		s.reset(text)
		object, err := s.object(scannedNames, want)
		if err != nil || len(object) != size || !slices.EqualFunc(got, want, bytes.Equal) || bytes.Contains(object, []byte("\n")) {
			t.Fatalf("%q: got %d bytes with %q; jsontext read %q with %q, error %v", text, size, got, object, want, err)
		}
	})
}

func TestScanFlatTakesUsualEvents(t *testing.T) {
	text := []byte(`{"id": "e1", "user": "u7", "time": 1700000000000, "a": -0.5}`)
	found := make([][]byte, len(scannedNames))
	size := new(flatScanner).scan(text, scannedNames, found)
	if got := string(bytes.Join(found, []byte("|"))); size != len(text) || got != `"e1"|1700000000000|-0.5|` {
		t.Fatalf("took %d of %d bytes, and found %s", size, len(text), got)
	}
}
