package conformance

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/conformance/model"
	"github.com/errata-stream/errata/internal/conformance/wire"
)

// system is one job in one implementation. A failure that is no answer of the
// API's ends the test.
type system interface {
	Write(wire.Write) (wire.Receipt, *wire.Problem)
	Results() []wire.Row
	Members(wire.Window) ([]wire.Member, *wire.Problem)
	Refused() []wire.Refusal
	Status() wire.Status
	Probe(input string, key []string, t wire.Time) wire.Probe
	Checkpoint()
	// Restart rebuilds the job from what is stored. A crash takes no last checkpoint.
	Restart(crash bool)
}

type opener func(t *testing.T, spec string) system

var systems = map[string]opener{
	"model":       func(t *testing.T, spec string) system { return openModel(t, spec) },
	"engine":      func(t *testing.T, spec string) system { return openEngine(t, spec) },
	"cold engine": func(t *testing.T, spec string) system { return openColdEngine(t, spec) },
	"cold http":   func(t *testing.T, spec string) system { return openColdService(t, spec) },
	"http":        func(t *testing.T, spec string) system { return openService(t, spec) },
}

// modelSystem ignores checkpoints and restarts, as every answer must.
type modelSystem struct{ *model.Job }

func (modelSystem) Checkpoint()  {}
func (modelSystem) Restart(bool) {}

func openModel(t *testing.T, spec string) modelSystem {
	j, err := model.New(spec)
	check(t, err)
	return modelSystem{j}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func decode[T any](t *testing.T, text []byte) (v T) {
	t.Helper()
	if err := json.Unmarshal(text, &v); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return v
}

// requestBody returns a write as the API takes it.
func requestBody(w wire.Write) string {
	put, retract, revision := "%s", `{"_op":"retract","id":%q%s}`, `,"rev":`
	if w.Kind == wire.Transaction {
		put, retract, revision = `{"op":"put","event":%s}`, `{"op":"retract","id":%q%s}`, `,"revision":`
	}
	var lines []string
	for _, l := range w.Lines {
		switch {
		case l.Put != "":
			lines = append(lines, fmt.Sprintf(put, l.Put+inputMember(l.Input)))
		case l.Revision != "":
			lines = append(lines, fmt.Sprintf(retract, l.Retract, revision+l.Revision+inputMember(l.Input)))
		default:
			lines = append(lines, fmt.Sprintf(retract, l.Retract, inputMember(l.Input)))
		}
	}
	switch w.Kind {
	case wire.Batch:
		return strings.Join(lines, "\n")
	case wire.Transaction:
		return `{"changes":[` + strings.Join(lines, ",") + "]}"
	}
	return fmt.Sprintf(`{"to":%q%s}`, w.To.RFC3339(), inputMember(w.Input))
}

func inputMember(input string) string {
	if input == "" {
		return ""
	}
	return fmt.Sprintf(`,"input":%q`, input)
}

func receiptText(r wire.Receipt, problem *wire.Problem) string {
	if problem != nil {
		return problem.String()
	}
	return r.String()
}

func membersText(members []wire.Member, problem *wire.Problem) string {
	if problem != nil {
		return problem.String()
	}
	return wire.Lines(members)
}
