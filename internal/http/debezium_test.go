package http_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func capturing(input string) string {
	return `{"input":{"format":"debezium"` + input + `},"window":{"type":"tumbling","size":"1d"},"aggregates":{"sum":{"fn":"sum","field":"v"}}}`
}

// change reads "OP LSN VERSION VALUE", a change to row 1. An LSN of 0 stands for an
// incremental snapshot, which the connector sends later than any change was made.
func change(words string) string {
	var op string
	var lsn, version, value int
	_, _ = fmt.Sscan(words, &op, &lsn, &version, &value)
	side, source := "after", fmt.Sprintf(`"lsn":%d,"ts_ms":%d`, lsn, 1706693400000+lsn)
	if op == "d" {
		side = "before"
	}
	if lsn == 0 {
		source = `"lsn":null,"snapshot":"incremental","ts_ms":1706693499999`
	}
	return fmt.Sprintf(`{"op":%q,%q:{"id":1,"time":"2024-01-31","version":%d,"v":%d},"source":{%s}}`, op, side, version, value, source)
}

func TestDebeziumDeletesAndCreatesGoByTheLog(t *testing.T) {
	const none = "[]"
	for _, tc := range []struct{ revisions, changes, want string }{
		{"version _position", "c 100 1 10, d 200 0 0", none},
		{"version _position", "c 100 1 10, u 150 5 11, d 200 1 0", none}, // filled with the column's default
		{"version _position", "c 100 1 10, d 200 0 0, c 100 1 10", none},
		{"version _position", "c 100 1 10, u 150 2 11, d 200 0 0, u 150 2 11", none},
		{"version _position", "d 200 0 0, c 100 1 10", none},
		{"version _position", "c 100 1 10, d 200 1 10, c 300 1 7", "[7]"},
		{"version _position", "c 100 1 10, u 150 5 11, d 200 5 11, c 300 1 7, c 100 1 10, u 150 5 11, d 200 5 11", "[7]"},
		{"version _position", "c 100 1 10, u 150 5 11, d 200 0 0, c 300 1 7, u 400 2 8, u 150 5 11, d 200 0 0, c 300 1 7", "[8]"},
		{"version _position", "c 100 1 10, u 150 5 11, c 300 1 7, d 200 0 0", "[7]"},
		{"version", "c 100 1 10, u 160 2 11, u 150 3 12, u 170 2 13", "[12]"},
		{"version", "r 500 1 10, u 450 2 11", "[11]"}, // a transaction that was open across the snapshot
		{"version", "r 500 1 10, d 450 1 10", none},
		{"version _position", "r 0 1 5", "[5]"},
		{"version _position", "c 100 1 10, r 0 2 11", "[11]"},
		{"version _position", "r 0 1 5, u 200 2 6", "[6]"},
		{"version _position", "r 0 1 5, d 200 0 0", none},
		{"version _position", "c 100 1 10, u 200 2 11, r 0 3 12, c 100 1 10", "[12]"},
		{"version _position", "r 0 1 5, u 200 2 6, r 0 1 5, u 200 2 6", "[6]"},
		{"version _position", "r 0 1 5, d 200 0 0, r 0 1 5, d 200 0 0", none},
	} {
		var lines []string
		for words := range strings.SplitSeq(tc.changes, ", ") {
			lines = append(lines, change(words))
		}
		for revision := range strings.FieldsSeq(tc.revisions) {
			for _, requests := range [][]string{lines, {strings.Join(lines, "\n")}} {
				c := withSpec(t, capturing(`,"revision":"`+revision+`"`))
				for _, body := range requests {
					equal(t, "refused lines of "+tc.changes, c.post("/events", body).Refused, 0)
				}
				equal(t, fmt.Sprintf("%s by %s in %d requests", tc.changes, revision, len(requests)), get[results](c, "/results").sums(), tc.want)
			}
		}
	}
}

func TestDebeziumChangesFollowANewLogOrASnapshot(t *testing.T) {
	const (
		create = `{"op":"c","after":{"id":1,"time":"2024-01-31","version":1,"v":1},"source":{%s}}`
		read   = `{"op":"r","after":{"id":1,"time":"2024-01-31","version":1,"v":1},"source":{%s}}`
		update = `{"op":"u","after":{"id":1,"time":"2024-01-31","version":2,"v":2},"source":{%s}}`
		remove = `{"op":"d","before":{"id":1},"source":{%s}}`
	)
	for name, tc := range map[string]struct{ revision, first, from, second, to, want string }{
		"a MySQL failover": {"version", create, `"server_id":1,"file":"bin.000900","pos":4,"ts_ms":1000`,
			remove, `"server_id":2,"file":"bin.000003","pos":4,"ts_ms":2000`, "[]"},
		"a new cluster": {"version", create, `"lsn":9000,"ts_ms":1000`, update, `"lsn":100,"ts_ms":86400000`, "[2]"},
		"a delete during a MySQL snapshot": {"_position", read, `"server_id":0,"file":"bin.000001","pos":4,"ts_ms":5500`,
			remove, `"server_id":1,"file":"bin.000001","pos":90,"ts_ms":5000`, "[]"},
		"a delete that commits after a snapshot": {"version", read, `"lsn":500,"ts_ms":1000`, remove, `"lsn":450,"ts_ms":1001`, "[]"},
		"a snapshot of the row's last life": {"version", create, `"lsn":500,"ts_ms":2000`,
			strings.Replace(update, `"u"`, `"r"`, 1), `"snapshot":"incremental","ts_ms":1000`, "[1]"},
		"a delete from before a snapshot": {"version", read, `"lsn":500,"ts_ms":1000`, remove, `"lsn":450,"ts_ms":999`, "[1]"},
	} {
		c := withSpec(t, capturing(`,"revision":"`+tc.revision+`"`))
		c.post("/events", fmt.Sprintf(tc.first, tc.from))
		c.post("/events", fmt.Sprintf(tc.second, tc.to))
		equal(t, name, get[results](c, "/results").sums(), tc.want)
	}
}

func TestDebeziumChangeOfAnotherTableTouchesNoEvent(t *testing.T) {
	of := func(table, words string) string {
		return strings.Replace(change(words), `"source":{`, `"source":{"db":"shop","schema":"public","table":"`+table+`",`, 1)
	}
	c := withSpec(t, capturing(""))
	c.post("/events", of("orders", "c 100 1 10"))
	for _, words := range []string{"u 200 1 99", "d 300 1 0"} {
		answer := c.do("POST", "/events", of("customers", words))
		c.expect(answer, problem{400, 1, "invalid_event", "source.table"})
		detail := answer.Body.String()
		equal(t, "both tables are named", strings.Contains(detail, "shop.public.customers") && strings.Contains(detail, "shop.public.orders"), true)
	}
	c.post("/events?on_invalid=skip", of("customers", "u 200 1 99"))
	equal(t, "the sums", get[results](c, "/results").sums(), "[10]")
	equal(t, "the refused event", get[struct {
		Refused []struct{ Event struct{ V int } }
	}](c, "/refused").Refused[0].Event.V, 99)

	equal(t, "a patch of the table", c.do("PATCH", "", `{"input":{"table":"public.orders*"}}`).Code, http.StatusOK)
	receipt := c.post("/events", of("customers", "t 400 0 0")+of("customers", "d 500 1 0")+of("orders_2024", "u 600 2 11"))
	equal(t, "the warnings", strings.Join(receipt.Warnings, "|"), "changes of other tables change no row, and were skipped: 2")
	equal(t, "the sums", get[results](c, "/results").sums(), "[11]")
}
