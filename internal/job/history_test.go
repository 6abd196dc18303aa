package job

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/writer"
)

const historySettings = `"lateness":"2s","aggregates":{"total":{"fn":"sum","field":"%s"}}`

// historySpecs have the same inputs, so that one history fits them all.
var historySpecs = map[string]string{
	"sliding":  historySpec(`"window":{"type":"sliding","size":"4s","slide":"2s"}`, "v"),
	"retained": historySpec(`"window":{"type":"session","gap":"700ms"},"retention":"6s"`, "v"),
	"asof":     historySpec(`"window":{"type":"tumbling","size":"2s"},"join":{"type":"asof","left":"a","right":"b"},"retention":"9s"`, "b.v"),
	"sessions": historySpec(`"window":{"type":"session","gap":"2s"},"join":{"type":"left","left":"a","right":"b","after":"1s"},"retention":"3s"`, "b.v"),
	"restated": historySpec(`"window":{"type":"session","gap":"700ms"},"retention":"6s","restate":true`, "v"),
}

func historySpec(settings, field string) string {
	const input = `{"key":"k","time_unit":"ms","watermark":{"delay":"1s"}}`
	return fmt.Sprintf(`{"inputs":{"a":%s,"b":%s},%s,`+historySettings+`}`, input, input, settings, field)
}

// seededWrite returns the nth batch of a history, with its own idempotency key. Some
// lines correct earlier ones, and some are late. Most batches restate, if the job allows that.
func seededWrite(j *Job, n, lines int) (*writer.Write, error) {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	var body []byte
	for i := range lines {
		id, at := n*lines+i, 500*n-random.IntN(1500)
		switch random.IntN(10) {
		case 0:
			body = fmt.Appendf(body, `{"_op":"retract","id":"e%d"}`+"\n", id-2*lines*random.IntN(6))
			continue
		case 1:
			id -= 2 * lines * random.IntN(6)
		case 2:
			at -= random.IntN(8000)
		}
		body = fmt.Appendf(body, `{"id":"e%d","k":"k%d","time":%d,"v":%d}`+"\n", id, random.IntN(lines), at, random.IntN(100))
	}
	batch, err := j.Settings().NewReader().Input(n%2).ReadBatch(body, false)
	command := engine.Command{Kind: engine.Batch, Lines: batch.Lines, Restate: j.Spec().Restate && n%3 > 0}
	return &writer.Write{Command: command, IdempotencyKey: fmt.Sprint("write-", n)}, err
}

// play makes the writes of a history, from one and before another.
func (f *fixture) play(from, before, lines int) {
	f.t.Helper()
	for n := from; n < before; n++ {
		w, err := seededWrite(f.Job, n, lines)
		check(f.t, err)
		f.submit(w)
	}
}

func exportOf(j *Job) ([]byte, error) {
	var export bytes.Buffer
	err := j.Reader().Export(context.Background(), &export, read.ExportOptions{WithoutStamps: true})
	return export.Bytes(), err
}

func (f *fixture) export() []byte {
	f.t.Helper()
	export, err := exportOf(f.Job)
	check(f.t, err)
	return export
}

// readEverything returns all that the reads of a job show, but for the times of its commits.
func readEverything(j *Job) (text []byte, err error) {
	status, err := j.Status()
	if err != nil {
		return nil, err
	}
	text = fmt.Append(text, status.Status)
	for _, version := range []uint64{status.Version, (status.Floor + status.Version) / 2} {
		text, err = appendRows(text, j, version)
		if err != nil {
			return nil, err
		}
	}
	for at := read.After(status.Floor); at.Version <= status.Version; {
		var entries []read.Entry
		entries, at, err = j.Reader().Changelog(at)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			entry.Stamp.At = 0
			text = fmt.Append(text, entry)
		}
	}
	refused, _, err := j.Reader().Refused(context.Background(), read.RefusedFilter{}, 0, 1e6)
	for i := range refused {
		refused[i].Stamp.At = 0
	}
	return fmt.Append(text, refused), err
}

func appendRows(text []byte, j *Job, version uint64) ([]byte, error) {
	listing, err := j.Reader().Results(context.Background(), row.All, &version)
	if err != nil {
		return nil, err
	}
	rows, _, err := listing.Page(context.Background(), nil, 1e6)
	for i := 0; i < len(rows) && err == nil; i++ {
		var members read.EventPage
		text = rows[i].AppendJSON(text)
		if i%7 == 0 {
			members, err = j.Reader().Members(context.Background(), rows[i].Identity, &version, engine.Position{Time: instant.None}, 1e6)
			text = fmt.Append(text, members)
		}
	}
	return text, err
}

func (f *fixture) everything() string {
	f.t.Helper()
	text, err := readEverything(f.Job)
	check(f.t, err)
	return string(text)
}

// verify stops the job, verifies and compacts its file, and starts it again.
func (f *fixture) verify() {
	f.t.Helper()
	check(f.t, f.registry.Close())
	offline, err := OpenOffline(f.dir)
	check(f.t, err)
	offline.MaxMemory = f.config.MaxMemory
	for _, name := range offline.Jobs() {
		_, err = offline.Verify(name)
		check(f.t, err)
		_, _, err = offline.Compact(name)
		check(f.t, err)
	}
	check(f.t, offline.Close())
	f.open()
}
