package errata_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/errata-stream/errata"
)

// coreSpecs have the parts of a spec that differ.
var coreSpecs = map[string]string{
	"tumbling":   `"window":{"type":"tumbling","size":"2s"}`,
	"sliding":    `"window":{"type":"sliding","size":"6s","slide":"2s"},"emit":"fired"`,
	"cumulating": `"window":{"type":"cumulating","size":"6s","step":"2s"}`,
	"session":    `"window":{"type":"session","gap":"1s"}`,
}

// largeBatches returns bodies that are read in pieces, and that change enough rows to share the work on them.
func largeBatches() (bodies [][]byte) {
	const batches, lines, keys, millisPerBatch = 5, 3000, 700, 3000
	r := rand.New(rand.NewPCG(1, 0))
	for batch := range batches {
		var body []byte
		for line := range lines {
			id := batch*lines + line
			if id > lines && r.IntN(10) == 0 {
				id -= 1 + r.IntN(lines)
			}
			if r.IntN(30) == 0 {
				body = fmt.Appendf(body, `{"id":"e%d","_op":"retract"}`+"\n", id)
				continue
			}
			key := r.IntN(1 + r.IntN(keys))
			if r.IntN(3) == 0 {
				key = r.IntN(5)
			}
			millis := (batch+1)*millisPerBatch + r.IntN(millisPerBatch)
			body = fmt.Appendf(body, `{"id":"e%d","k":"key %d","time":%d.%03d,"v":%d.25}`+"\n", id, key, millis/1000, millis%1000, r.IntN(50))
		}
		bodies = append(bodies, body)
	}
	return bodies
}

// outputOn returns the changelog, the export and the last status of a job that is given some bodies on so many cores.
func outputOn(t *testing.T, cores int, settings string, bodies [][]byte) (changelog, export []byte, last *errata.Status) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	job := createJob(t, openDB(t), json.RawMessage(`{"input":{"key":"k","watermark":{"delay":"1s"}},"lateness":"4s",`+settings+`,
		"aggregates":{"sum":{"fn":"sum","field":"v"},"max":{"fn":"max","field":"v"},"distinct":{"fn":"distinct","field":"v"},
		"top":{"fn":"top_k","field":"v","k":2},"median":{"fn":"quantile","field":"v","q":0.5}}}`))
	for _, body := range bodies {
		_, err := job.Send(t.Context(), errata.Batch{Body: body}, plain)
		check(t, err)
	}
	_, err := job.AdvanceWatermark(t.Context(), seconds(26), plain)
	check(t, err)

	commits := collect(t, job.Changelog(t.Context(), errata.ChangelogOptions{}))
	for i := range commits {
		commits[i].Position = "" // It names the job's incarnation, which is random.
		commits[i].Stamp = errata.Stamp{}
	}
	changelog, err = json.Marshal(commits)
	check(t, err)
	var exported bytes.Buffer
	check(t, job.Export(t.Context(), &exported, errata.ExportOptions{WithoutStamps: true}))
	return changelog, exported.Bytes(), status(t, job)
}

func TestOutputIsTheSameOnAnyNumberOfCores(t *testing.T) {
	bodies := largeBatches()
	for name, settings := range coreSpecs {
		t.Run(name, func(t *testing.T) {
			wantLog, wantExport, last := outputOn(t, 1, settings, bodies)
			if last.Rows[errata.PhaseFinal] < 1000 {
				t.Fatalf("only %d rows are final", last.Rows[errata.PhaseFinal])
			}
			for _, cores := range []int{2, 7} {
				log, export, _ := outputOn(t, cores, settings, bodies)
				if !bytes.Equal(log, wantLog) {
					t.Errorf("the changelog differs on %d cores", cores)
				}
				if !bytes.Equal(export, wantExport) {
					t.Errorf("the export differs on %d cores", cores)
				}
			}
		})
	}
}
