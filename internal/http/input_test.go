package http_test

import (
	"net/http"
	"testing"
)

func TestTables(t *testing.T) {
	c := withSpec(t, `{"input":{"key":"k","time_format":"%d/%m/%Y","where":"paid"},"window":{"type":"tumbling","size":"1d"},
		"aggregates":{"sum":{"fn":"sum","field":"v","where":"month(time) == 2 and paid == true"}}}`)
	const table = "Sales\nTime;K;V;Paid\n01/02/2024;a;1.000;TRUE\n01/02/2024;a\xff\n01/02/2024;a;2;t\n01/02/2024;a;4;False\n"
	c.expect(c.do("POST", "/events", table), problem{400, 3, "invalid_event", "v"})
	c.expect(c.do("POST", "/events?decimal=x", table), problem{400, 0, "invalid_request", "decimal"})
	equal(t, "the refused line", c.post("/events?decimal=,&on_invalid=skip", table).Refusals[0].Line, 4)
	equal(t, "the refused row", get[struct{ Refused []struct{ Event string } }](c, "/refused").Refused[0].Event, "01/02/2024;a\ufffd")
	equal(t, "the sums", get[results](c, "/results").sums(), "[1002]")
	equal(t, "retracted", c.post("/events", "_op,id\nretract,~1-5\n", "Content-Type", "text/csv").Retracted, 1)
	equal(t, "the sums", get[results](c, "/results").sums(), "[1000]")
}

func TestCloudEventsAreOneBySourceAndID(t *testing.T) {
	c := withSpec(t, `{"input":{"format":"cloudevents"},"window":{"type":"tumbling","size":"1d"},"aggregates":{"sum":{"fn":"sum","field":"data.v"}}}`)
	binary := func(source string) []string {
		return []string{"ce-specversion", "1.0", "ce-id", "1", "ce-source", source, "ce-type", "t", "ce-time", "2024-01-31T09:30:00Z", "Idempotency-Key", "k"}
	}
	c.post("/events", `{"v":1}`, binary("a")...)
	equal(t, "the same key for another source", c.do("POST", "/events", `{"v":1}`, binary("b")...).Code, http.StatusUnprocessableEntity)
	const rest = `"specversion":"1.0","id":"1","type":"t","time":"2024-01-31T09:30:00Z","data":{"v":1}}`
	r := c.post("/events", `[{"source":"a",`+rest+`,{"source":"b",`+rest+`]`, "Content-Type", "application/cloudevents-batch+json")
	equal(t, "unchanged", r.Unchanged, 1)
	equal(t, "the sums", get[results](c, "/results").sums(), "[2]")
}

func TestDebeziumChangesOutOfOrder(t *testing.T) {
	c := withSpec(t, `{"input":{"format":"debezium","revision":"_position"},"window":{"type":"tumbling","size":"1d"},
		"aggregates":{"sum":{"fn":"sum","field":"v"}}}`)
	c.post("/events", `
		{"op":"u","after":{"id":1,"time":1706693400000000,"v":5},"source":{"lsn":30}}
		{"op":"d","before":{"id":2,"time":0,"v":0},"source":{"lsn":40}}
		null
		{"op":"r","after":{"id":1,"time":1706693400000000,"v":1},"source":{"lsn":10}}
		{"op":"c","after":{"id":2,"time":1706693400000000,"v":2},"source":{"lsn":20}}`)
	equal(t, "the sums", get[results](c, "/results").sums(), "[5]")
	equal(t, "the version after a lone tombstone", c.post("/events", "null").Version, 2)
}
