package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/errata-stream/errata/internal/intake"
	"github.com/errata-stream/errata/internal/spec"
)

func inUTF16(text string) string {
	data, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text) // It has every character.
	return data
}

// firstBatch returns the type and the body of a file's first event, for an input of some format.
func firstBatch(t *testing.T, format string, file io.Reader) string {
	t.Helper()
	job, err := spec.Parse([]byte(`{"input":{"format":"` + format + `"}}`))
	if err != nil {
		t.Fatal(err)
	}
	fields := func() (intake.Fields, error) { return intake.FieldsOf(job, 0), nil }
	next, err := cutFile(t.Context(), file, batchLimits{events: 1, bytes: defaultBatchBytes}, fields)
	if err != nil {
		t.Fatal(err)
	}
	first, err := next()
	if err != nil {
		t.Fatal(err)
	}
	return first.contentType + " " + string(first.body)
}

func TestFilesAreSentAsUTF8(t *testing.T) {
	for file, want := range map[string]string{
		"\ufeff{}":                        "application/x-ndjson {}\n",
		inUTF16("{\"id\":\"\ufffd\"}"):    "application/x-ndjson {\"id\":\"\ufffd\"}\n",
		inUTF16("id,time\r\nö\ufffd,1\n"): "text/csv; charset=utf-8 sep=,\nid,time\nö\ufffd,1\n",
		"id,time\n\xf6,1\n":               "text/csv sep=,\nid,time\n\xf6,1\n", // The server warns of Windows-1252.
	} {
		if got := firstBatch(t, "plain", strings.NewReader(file)); got != want {
			t.Errorf("%q: got %q, want %q", file, got, want)
		}
	}
}

func TestChangesCanStartWithATombstone(t *testing.T) {
	const change = `{"op":"d","before":{"id":1}}`
	for _, start := range []string{"null\n", "\n null\r\nnull\n" + change, inUTF16("null\n" + change)} {
		// The failure stands for a stream that has no more yet, and must not be waited for.
		file := io.MultiReader(strings.NewReader(start), iotest.ErrReader(io.ErrNoProgress))
		if got := firstBatch(t, "debezium", file); got != "application/x-ndjson null\n" {
			t.Errorf("%q: got %q", start, got)
		}
	}
}

func TestDocumentsAreDecoded(t *testing.T) {
	const want = "{\"key\":\"ö\ufffd\"}"
	for name, data := range map[string]string{
		"marked.json": "\ufeff" + want, "wide.json": inUTF16(want), "wide.yaml": inUTF16("key: ö\ufffd\r\n"),
	} {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := readDocument(t.Context(), path)
		if string(got) != want || err != nil {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}
