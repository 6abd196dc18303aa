package conformance

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

func TestScripts(t *testing.T) {
	for name, open := range systems {
		t.Run(name, func(t *testing.T) {
			datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
				var sys system
				datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
					if d.Cmd == "job" {
						sys = open(t, overDefaults(t, d.Input))
						return "ok"
					}
					return cmp.Or(run(t, sys, d), "none")
				})
			})
		})
	}
}

// run carries out one command of a script.
func run(t *testing.T, sys system, d *datadriven.TestData) string {
	switch d.Cmd {
	case "batch", "transaction":
		return receiptText(sys.Write(wire.Write{
			Kind: wire.Kind(d.Cmd), Input: inputArg(d), Lines: parseLines(t, d.Input),
			DryRun: d.HasArg("dry-run"), SkipInvalid: d.HasArg("skip-invalid"), Restate: d.HasArg("restate"),
		}))
	case "watermark", "forget":
		return receiptText(sys.Write(wire.Write{Kind: wire.Kind(d.Cmd), Input: inputArg(d), To: timeArg(t, d, "to"), DryRun: d.HasArg("dry-run")}))
	case "checkpoint":
		sys.Checkpoint()
	case "restart":
		sys.Restart(d.HasArg("crash"))
	case "results":
		return wire.Lines(sys.Results())
	case "members":
		return membersText(sys.Members(wire.Window{Key: keyArg(d), Start: timeArg(t, d, "start"), End: timeArg(t, d, "end")}))
	case "probe":
		return sys.Probe(inputArg(d), keyArg(d), timeArg(t, d, "time")).String()
	case "refused":
		return wire.Lines(sys.Refused())
	case "status":
		return sys.Status().String()
	default:
		d.Fatalf(t, "unknown command %q", d.Cmd)
	}
	return "ok"
}

func overDefaults(t *testing.T, settings string) string {
	spec := map[string]json.RawMessage{
		"window":     []byte(`{"type":"tumbling","size":"10s"}`),
		"aggregates": []byte(`{"sum":{"fn":"sum","field":"v"}}`),
	}
	check(t, json.Unmarshal([]byte(cmp.Or(settings, "{}")), &spec))
	maps.DeleteFunc(spec, func(_ string, setting json.RawMessage) bool { return string(setting) == "null" })
	text, err := json.Marshal(spec)
	check(t, err)
	return string(text)
}

func timeArg(t *testing.T, d *datadriven.TestData, name string) wire.Time {
	var text string
	d.ScanArgs(t, name, &text)
	seconds, err := strconv.ParseFloat(text, 64)
	check(t, err)
	return wire.Time(math.Round(seconds * 1000))
}

func inputArg(d *datadriven.TestData) string {
	arg, _ := d.Arg("input")
	return strings.Join(arg.Vals, "")
}

func keyArg(d *datadriven.TestData) []string {
	arg, _ := d.Arg("key")
	return arg.Vals
}

// changeNotation is a minus, an input's name and the rest.
var changeNotation = regexp.MustCompile(`^(-?)(?:(\w+):)?(.*)`)

func parseLines(t *testing.T, input string) (lines []wire.Line) {
	for text := range strings.Lines(input) {
		if parts := changeNotation.FindStringSubmatch(text); strings.HasPrefix(parts[3], "{") {
			lines = append(lines, wire.Line{Input: parts[2], Put: strings.TrimSpace(parts[3])})
			continue
		}
		for word := range strings.FieldsSeq(text) {
			if parts := changeNotation.FindStringSubmatch(word); parts[1] == "-" {
				id, revision, _ := strings.Cut(parts[3], "#")
				lines = append(lines, wire.Line{Input: parts[2], Retract: id, Revision: revision})
			} else {
				lines = append(lines, wire.Line{Input: parts[2], Put: parsePut(t, parts[3])})
			}
		}
	}
	return lines
}

var putNotation = regexp.MustCompile(`^([^@]*)@([^=/]+)(?:=([^/]+))?(?:/(.+))?$`)

func parsePut(t *testing.T, word string) string {
	parts := putNotation.FindStringSubmatch(word)
	if parts == nil {
		t.Fatalf("%q is not of the form id@time=value/key", word)
	}
	id, at, value, key := parts[1], parts[2], parts[3], parts[4]
	if ahead, relative := strings.CutPrefix(at, "now"); relative {
		d, err := time.ParseDuration(ahead)
		check(t, err)
		at = strconv.FormatInt(time.Now().Add(d).Unix(), 10)
	}
	fields := `"time":` + at
	if id != "" {
		fields = `"id":` + strconv.Quote(id) + "," + fields
	}
	if value != "" {
		fields += `,"v":` + value
	}
	if key != "" {
		fields += `,"k":` + strconv.Quote(key)
	}
	return "{" + fields + "}"
}
