package intake_test

import (
	"fmt"
	"net/textproto"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/intake"
	"github.com/errata-stream/errata/internal/spec"
)

// jobWith sums v by k, with more settings of the input.
func jobWith(t testing.TB, input string) *spec.Spec {
	return parse(t, `{"input":{`+strings.TrimSuffix(`"key":"k",`+input, ",")+`},
		"window":{"type":"tumbling","size":"1h"},"aggregates":{"sum":{"fn":"sum","field":"v"}}}`)
}

func parse(t testing.TB, text string) *spec.Spec {
	t.Helper()
	job, err := spec.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func request(job *spec.Spec, body string, headers ...string) intake.Request {
	r := intake.Request{Job: job, Body: []byte(body), Header: textproto.MIMEHeader{}}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	return r
}

// decode gives a line of text for each record, warning and error.
func decode(r intake.Request) string {
	body, err := intake.Decode(r)
	if err != nil {
		return "error: " + err.Error()
	}
	if body.Records == nil {
		return "plain: " + string(body.Plain)
	}
	var lines []string
	for record, err := range body.Records {
		switch {
		case err != nil:
			lines = append(lines, "error: "+err.Error())
		case record.Err != nil:
			lines = append(lines, fmt.Sprintf("%d refused: %s", record.Line, record.Err.Detail))
		default:
			lines = append(lines, fmt.Sprintf("%d %s", record.Line, record.Text))
		}
	}
	for _, warning := range body.Warnings {
		lines = append(lines, "warning: "+warning)
	}
	return strings.Join(lines, "\n")
}

// expect takes "…" in want for any text within a line.
func expect(t *testing.T, r intake.Request, want ...string) {
	t.Helper()
	got := decode(r)
	lines := strings.Split(got, "\n")
	same := len(lines) == len(want)
	for i := 0; same && i < len(want); i++ {
		rest, parts := lines[i], strings.Split(want[i], "…")
		same = strings.HasPrefix(rest, parts[0]) && strings.HasSuffix(rest, parts[len(parts)-1]) && (len(parts) > 1 || rest == want[i])
		for _, part := range parts {
			var found bool
			_, rest, found = strings.Cut(rest, part)
			same = same && found
		}
	}
	if !same {
		t.Errorf("%q gives\n%s\nwant\n%s", r.Body, got, strings.Join(want, "\n"))
	}
}
