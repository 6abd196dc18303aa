package intake_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/intake"
)

// checkRecords holds a request to what the journal needs: lines that rise, events that
// are JSON, and the same result when they are read again. It returns the events by line.
func checkRecords(t *testing.T, r intake.Request) map[int]string {
	sent, events := bytes.Clone(r.Body), map[int]string{}
	body, err := intake.Decode(r)
	if err != nil || body.Records == nil {
		return nil
	}
	for record, err := range body.Records {
		switch {
		case err != nil:
			return nil
		case record.Err == nil && !json.Valid(record.Text):
			t.Fatalf("%q is given as JSON", record.Text)
		case record.Err == nil:
			events[int(record.Line)] = string(record.Text)
		}
	}
	body, _ = intake.Decode(r)
	reader := event.NewSchema(r.Job, []event.Column{{Field: "v", Kind: event.Number}}).NewReader()
	batch, _ := body.Read(reader.Input(0), true)
	var last int32
	for _, l := range batch.Lines {
		again := reader.Reread(l.Stored())
		if l.Number <= last || again.Op != l.Op || again.Time != l.Time || !bytes.Equal(again.ID, l.ID) ||
			!bytes.Equal(again.Key, l.Key) || !bytes.Equal(again.Operands, l.Operands) {
			t.Fatalf("after line %d, %+v reads again as %+v", last, l, again)
		}
		last = l.Number
	}
	if !bytes.Equal(r.Body, sent) {
		t.Fatal("the body was modified")
	}
	return events
}

// A row that is taken from a part must be what it is in the whole table.
func FuzzTables(f *testing.F) {
	for _, seed := range append(savedForms, influxExport, "T\n\ntime;v\n1;1,234\n\"a\nb\";2,5\n5\" x;\"\n", "time,v\n1,1.234\n2,\xf6\n45322,\"1,5\"") {
		f.Add(seed, uint8(0))
	}
	job := jobWith(f, "")
	f.Fuzz(func(t *testing.T, body string, rows uint8) {
		whole := checkRecords(t, request(job, body, csvType))
		parts, _ := cut(job, body, int(rows)+1)
		for line, event := range parts {
			if whole != nil && whole[line] != event {
				t.Fatalf("line %d is %s in a part, and %s in the whole", line, event, whole[line])
			}
		}
	})
}

func FuzzCloudEvents(f *testing.F) {
	f.Add(`[{`+attributes+`,"time":"2024-01-31T09:30:00Z","data_base64":"e30="},7]`, "application/cloudevents-batch+json", "")
	f.Add("{\n"+attributes+"\n}{\n,\n{}", "application/cloudevents+json", "")
	f.Add(`{"v":1}`, "application/json; charset=utf-8", `"a\"b"%20c`)
	f.Add("\xe4", "text/plain; charset=latin1", "%ff")
	job := jobWith(f, `"format":"cloudevents"`)
	f.Fuzz(func(t *testing.T, body, contentType, id string) {
		checkRecords(t, request(job, body, "Content-Type: "+contentType, "ce-id: "+id, "ce-specversion: 1.0", "ce-source: s", "ce-type: t", "ce-time: 1"))
	})
}

func FuzzDebezium(f *testing.F) {
	for seed := range changes {
		f.Add(seed)
	}
	f.Add(typed(`"items":{`+decimalType+`}`, `["+DE="]`) + typed(`"name":"io.debezium.time.MicroTime"`, "-1"))
	f.Add(`[{"op":"c","after":{"id":1,"time":1e9},"source":{"file":"a.1","pos":1,"commit_lsn":"0:a"}}]`)
	plain, ordered := jobWith(f, `"format":"debezium"`), jobWith(f, `"format":"debezium","where":"_position > _source.lsn"`)
	f.Fuzz(func(t *testing.T, body string) {
		checkRecords(t, request(plain, body))
		checkRecords(t, request(ordered, body))
	})
}
