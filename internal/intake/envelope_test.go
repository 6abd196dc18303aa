package intake_test

import (
	"fmt"
	"slices"
	"testing"
)

const attributes = `"specversion":"1.0","id":"1","source":"/s","type":"t"`

func TestStructuredCloudEvents(t *testing.T) {
	job := jobWith(t, `"format":"cloudevents"`)
	const event = `{` + attributes + `,"subject":null,"data":{"v":1}}`
	for body, want := range map[string][]string{
		event:                             {"1 " + event},
		"[" + event + ",\n" + event + "]": {"1 " + event, "2 " + event},
		"[]":                              {""},
		"[" + event + ",]":                {"1 " + event, "error: line 2: not valid JSON…"},
		"\n{oops\n" + event + event:       {"2 refused: not valid JSON…", "3 " + event, "4 " + event},
		`{"id":"1"}`:                      {"1 refused: specversion: …"},

		`{"specversion":"1.0","id":1}`:                           {"1 refused: id: …"},
		`{"specversion":"0.3","id":"1","source":"s","type":"t"}`: {"1 refused: specversion: …"},
		`{` + attributes + `,"data_base64":"eyJ2IjoxfQ=="}`:      {`1 {` + attributes + `,"data":{"v":1}}`},
		`{` + attributes + `,"data_base64":"AAE="}`:              {`1 {` + attributes + `,"data_base64":"AAE="}`},
		`{` + attributes + `,"data_base64":"AAE=","data":1}`:     {"1 refused: data_base64: …"},
	} {
		expect(t, request(job, body, "Content-Type: Application/CloudEvents+JSON; charset=UTF-8", "ce-specversion: 1.0"), want...)
	}
	expect(t, request(job, event, "Content-Type: application/cloudevents+avro"), "error: Content-Type: …")
	expect(t, request(job, clean, csvType), "error: Content-Type: …input.format…")
}

func TestBinaryCloudEvents(t *testing.T) {
	job := jobWith(t, `"format":"cloudevents"`)
	required := []string{"ce-specversion: 1.0", "CE-ID: 1", `ce-source: "/a \"b\""%20%e2%82%AC+%2541`, "ce-type: t"}
	const start = `1 {"id":"1","source":"/a \"b\" €+%41","specversion":"1.0","type":"t"`
	for _, tc := range [][3]string{
		{"Content-Type: application/json", `{"v": 1}` + "\n", start + `,"datacontenttype":"application/json","data":{"v": 1}}`},
		{"Content-Type: text/csv", "a,b", start + `,"datacontenttype":"text/csv","data":"a,b"}`},
		{"Content-Type: image/png", "\x00\x01", start + `,"datacontenttype":"image/png","data_base64":"AAE="}`},
		{"Accept: */*", "", start + "}"},
		{"Content-Type: a/b+json", "{", "1 refused: data: …"},
		{"ce-subject: %C0%A0", "", "error: ce-subject: …"},
		{"ce-datacontenttype: a/b", "", "error: ce-datacontenttype: …"},
		{"ce-id: 2", "", "error: ce-id: is given twice"},
	} {
		expect(t, request(job, tc[1], append(slices.Clone(required), tc[0])...), tc[2])
	}
	expect(t, request(job, "1", required[:3]...), "1 refused: type: …")
}

func typed(schema, value string) string {
	return `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"v",` + schema + `}]}]},` +
		`"payload":{"op":"c","after":{"v":` + value + `}}}`
}

const decimalType = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`

func TestDebeziumTypes(t *testing.T) {
	job := jobWith(t, `"format":"debezium"`)
	for _, tc := range [][3]string{
		{decimalType, `"B88="`, `19.99`},
		{decimalType, `"+DE="`, `-19.99`},
		{decimalType, `"AIA="`, `1.28`},
		{decimalType, `19.99`, `19.99`},
		{decimalType, `null`, `null`},
		{`"type":"array","items":{` + decimalType + `}`, `["AQ==",null]`, `[0.01,null]`},
		{`"name":"io.debezium.data.VariableScaleDecimal"`, `{"scale":3,"value":"B88="}`, `1.999`},
		{`"name":"io.debezium.time.Date"`, `19753`, `"2024-01-31"`},
		{`"name":"org.apache.kafka.connect.data.Date"`, `-1`, `"1969-12-31"`},
		{`"name":"io.debezium.time.Timestamp"`, `-1`, `"1969-12-31T23:59:59.999"`},
		{`"name":"io.debezium.time.MicroTimestamp"`, `1529507596945104`, `"2018-06-20T15:13:16.945104"`},
		{`"name":"io.debezium.time.MicroTimestamp"`, `9223372036825200000`, `"infinity"`},
		{`"name":"io.debezium.time.NanoTimestamp"`, `1000000001`, `"1970-01-01T00:00:01.000000001"`},
		{`"name":"io.debezium.time.MicroTime"`, `34200000000`, `"09:30:00"`},
		{`"name":"io.debezium.time.MicroTime"`, `-90060000000`, `"-25:01:00"`},
		{`"name":"io.debezium.time.ZonedTimestamp"`, `"2024-01-31T09:30:00Z"`, `"2024-01-31T09:30:00Z"`},
	} {
		expect(t, request(job, typed(tc[0], tc[1])), `1 {"v":`+tc[2]+`}`)
	}
	expect(t, request(job, typed(decimalType, `"!"`)), "1 refused: v: …")
}

var changes = map[string]string{
	`{"op":"r","before":null,"after":{"id":1},"source":{"lsn":5}}`:             `1 {"id":1}`,
	`{"payload":{"op":"u","before":{"id":1},"after":{"id":1,"payload":2}}}`:    `1 {"id":1,"payload":2}`,
	`{"op":"d","before":{"id":1,"v":null},"after":null}`:                       `1 {"id":1,"v":null,"_op":"retract"}`,
	`{"op":"d","before":null}`:                                                 `1 refused: before: …`,
	`{"op":"u","before":{"id":1},"after":{"id":2}}`:                            `1 refused: id: …input.id…`,
	`{"op":"u","after":{"id":1,"k":"__debezium_unavailable_value"}}`:           `1 refused: k: …REPLICA IDENTITY FULL`,
	`{"op":"c","after":{"id":1,"time":19753}}`:                                 `1 refused: time: …input.time_unit…`,
	`{"op":"t","source":{}}`:                                                   `1 refused: op: "t" truncates…`,
	`{"id":1}`:                                                                 `1 refused: op: is missing…`,
	`{"op":"m","message":{"prefix":"p","content":"YQ=="}}`:                     `warning: messages…1`,
	`null {"schema":null,"payload":null}`:                                      `warning: tombstones…2`,
	`{"ts_ms":1}`:                                                              `warning: heartbeats…`,
	`{"source":{},"ddl":"DROP TABLE a"}`:                                       `warning: schema changes…`,
	`{"status":"BEGIN","id":"571","event_count":null,"data_collections":null}`: `warning: transaction markers…`,
}

func TestDebeziumChanges(t *testing.T) {
	for body, want := range changes {
		expect(t, request(jobWith(t, `"format":"debezium"`), body), want)
	}
	job := jobWith(t, `"format":"debezium","revision":"_position","time":"_source.ts_ms"`)
	for source, want := range map[string]string{
		`{"lsn":24023128}`: "24023128",
		`{"file":"mysql-bin.000003","pos":154,"row":2}`: "3000000000154000000002",

		`{"commit_lsn":"00000000:00000000:0001","change_lsn":null,"event_serial_no":2}`: "79228162514264337593543950338",
	} {
		expect(t, request(job, `{"op":"c","after":{"id":1},"source":`+source+`}`), fmt.Sprintf(`1 {"id":1,"_source":%s,"_position":%s}`, source, want))
	}
	expect(t, request(job, `{"op":"c","after":{},"source":{"lsn":null}}`), "1 refused: _position: …")
}
