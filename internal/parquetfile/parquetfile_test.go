package parquetfile_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/parquetfile"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readAll(file []byte) (string, error) {
	r, err := parquetfile.Open(bytes.NewReader(file), int64(len(file)))
	var text []byte
	for err == nil {
		text, err = r.AppendNext(text)
		text = append(text, '\n')
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return strings.TrimSpace(string(text)), err
}

func expectRows(t *testing.T, file []byte, want string) {
	t.Helper()
	got, err := readAll(file)
	check(t, err)
	if got != want {
		t.Errorf("the rows are\n%s\nwant\n%s", got, want)
	}
}

func TestReadsWhatDuckDBWrites(t *testing.T) {
	file, err := os.ReadFile("testdata/types.parquet")
	check(t, err)
	expectRows(t, file, `{"small":1.50,"wide":-12345678901234567890.123,"local":"2025-01-01T10:00:00.123456","utc":"2025-01-01T08:00:00Z",`+
		`"day":"1969-12-31","clock":"10:11:12","id":"00000000-0000-0000-0000-000000000001","unsigned":18446744073709551615,"ratio":0.1,`+
		`"flag":true,"text":"é\"","document":{"a":1.10},"lines":[{"a":1.5,"b":[1,null]},null,{"a":null,"b":[]}],"names":{"1":"y","2":null},"nested":{"x":null}}`+"\n"+
		`{"small":null,"wide":null,"local":null,"utc":null,"day":null,"clock":null,"id":null,"unsigned":null,"ratio":null,`+
		`"flag":null,"text":null,"document":null,"lines":[],"names":null,"nested":null}`)
}

func TestFileThatIsCutShortIsAnError(t *testing.T) {
	file, err := os.ReadFile("testdata/types.parquet")
	check(t, err)
	for _, damaged := range [][]byte{file[:len(file)/2], slices.Concat(file[:20], file[200:])} {
		if _, err := readAll(damaged); err == nil || !strings.Contains(err.Error(), "Parquet") {
			t.Errorf("got %v, want an error that names the format", err)
		}
	}
}

func TestWritesEveryDigit(t *testing.T) {
	w, err := parquetfile.NewWriter([]parquetfile.Column{
		{Name: "z", Type: parquetfile.Timestamp}, {Name: "n", Type: parquetfile.Integer},
		{Name: "due, net"}, {Name: "wide"}, {Name: "flag"}, {Name: "text"}, {Name: "mixed"}, {Name: "none"},
	})
	check(t, err)
	defer func() { check(t, w.Close()) }()
	const huge = "100000000000000000000000000000000000000"
	for _, line := range []string{
		`"1969-12-31T23:59:59.999Z" 1 -0.005 ` + huge + ` true "a\n" [1] null`,
		`"9999-12-31T00:00:00.000Z" 0 12345678901234567890123 0.5 null "" 2 null`,
	} {
		var cells []jsontext.Value
		for cell := range strings.FieldsSeq(line) {
			cells = append(cells, jsontext.Value(cell))
		}
		check(t, w.Add(cells))
	}
	var file bytes.Buffer
	tooWide, err := w.Finish(&file)
	check(t, err)
	if !slices.Equal(tooWide, []string{"wide"}) {
		t.Errorf("%q are too wide, want only wide", tooWide)
	}
	expectRows(t, file.Bytes(),
		`{"z":"1969-12-31T23:59:59.999Z","n":1,"due, net":-0.005,"wide":"`+huge+`","flag":true,"text":"a\n","mixed":[1],"none":null}`+"\n"+
			`{"z":"9999-12-31T00:00:00Z","n":0,"due, net":12345678901234567890123.000,"wide":"0.5","flag":null,"text":"","mixed":2,"none":null}`)
}
