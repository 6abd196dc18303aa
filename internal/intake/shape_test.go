package intake_test

import (
	"strings"
	"testing"
)

func TestBodiesThatAreNotTables(t *testing.T) {
	job := jobWith(t, "")
	for name, lines := range map[string]string{
		"access log":       `192.0.2.1 - - [06/May/2025:09:01:00 +0000] "GET /p1 HTTP/1.1" 200 500 "-" "probe/1.0"` + "\n",
		"with a browser":   `192.0.2.1 - - [06/May/2025:09:01:00 +0000] "GET / HTTP/1.1" 200 5 "-" "Mozilla/5.0 (X11; Linux) (KHTML, like Gecko)"` + "\n",
		"Python's log":     "2025-05-06 09:01:00,123 INFO started\n",
		"syslog":           "<34>1 2025-05-06T09:01:00Z host app 1 - - disk full, retrying\n",
		"logfmt":           `time=2025-05-06T09:01:00Z k=a v=1 msg="one, two"` + "\n",
		"line protocol":    "cpu,host=a,room=lab load=1.5,idle=2 1746522060000000000\n",
		"named as a field": "v,k=a v=1.5 1746522060000000000\n",
		"XML":              "<events>\n  <event id=\"1\" k=\"a, b\"/>\n</events>\n",
		"YAML":             "events:\n  - id: 1\n    tags: [a, b]\n",
		"prose":            "Dear all,\nhere are the takings of last week, as you asked for them.\nThanks\n",
		"spaces":           "id time k v\n1 2025-05-06 a 2\n",
	} {
		body := strings.Repeat(lines, 3)
		for _, header := range []string{csvType, "Content-Type: text/plain", "Accept: */*"} {
			got, _, _ := strings.Cut(decode(request(job, body, header)), "\n")
			if !strings.Contains(got, "neither JSON nor a table") || !strings.Contains(got, "NDJSON, and CSV") {
				t.Errorf("%s with %s gives %s", name, header, got)
			}
		}
	}
	expect(t, request(job, "PAR1\x15\x04\x15\x10,\x15\x14L\x00\x00\n\x18\x04time\x00,\xff\x01PAR1", csvType), "error: the body is a Parquet file…")
	expect(t, request(job, "oops\n\nnot an event"), "1 refused: …neither…", "3 refused: …neither…")
}

func TestTablesWithoutTheirHeader(t *testing.T) {
	for _, body := range []string{
		"ident,tme,key,value\n1,2025-05-06,a,2\n", "Takings of May, by shop and by day\n\nWhen;Net price (EUR)\n6.5.2025;1,5\n7.5.2025;2\n",
		"1\t2025-05-06 09:00:00\ta\n2\t2025-05-06 09:00:00\tb\n", "tme,value\n", "tme\n2025-05-06\n",
		"tme,value,What did you think of the service?\n1,2,fine\n", "tme,note\n1,\"a: <b>, and a long sentence after it\"\n",
	} {
		expect(t, request(jobWith(t, ""), body, csvType), "error: the table has no header…")
	}
	// With some of the job's fields it is a table, however ragged, and its events lack their time.
	expect(t, request(jobWith(t, ""), "tme,k,v\n1,a,2\n1\n1\n1\n", csvType), `2 {"tme":"1","k":"a","v":"2"}`, "3 refused…", "4 refused…", "5 refused…")
}

func TestJSONUnderOtherLines(t *testing.T) {
	job := jobWith(t, "")
	const events = `{"id": "a", "time": 1}` + "\n"
	for _, body := range []string{
		"// export\n" + events, "# fields: id, time, k\n#\n" + events, "Connected, reading\r\n" + events, `"time":1,"v":2}` + "\n" + events,
		"/* a, b */\n[\n {\n  \"id\": 1\n }\n]", "# " + strings.Repeat("a, b ", 1000) + "\n" + events,
	} {
		if got := decode(request(job, body)); got != "plain: "+body {
			t.Errorf("%q gives %s", body, got)
		}
		expect(t, request(job, body, csvType), "error: the body holds JSON…")
	}
	far := strings.Repeat("oops\n", 100_000) + events
	if decode(request(job, far)) != "plain: "+far {
		t.Error("an event under many other lines is not read")
	}
	expect(t, request(job, "{\"about\":1}\ntime,k\n1,a\n", csvType), `3 {"time":"1","k":"a"}`, "warning: the header is on line 2…")
}
