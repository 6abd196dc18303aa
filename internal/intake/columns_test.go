package intake_test

import (
	"encoding/base64"
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/spec"
)

const placeholder = "__debezium_unavailable_value"

// changeJob takes more settings of a Debezium input, and the job's other settings.
func changeJob(t *testing.T, input, rest string) *spec.Spec {
	t.Helper()
	input = strings.TrimSuffix(`"format":"debezium",`+input, ",")
	return parse(t, `{`+strings.TrimSuffix(`"input":{`+input+`},`+rest, ",")+`}`)
}

const daily = `"window":{"type":"calendar","unit":"day"}`

func untyped(value string) string { return `{"op":"u","after":{"v":` + value + `}}` }

// perByte writes an array with one item for each byte of the placeholder.
func perByte(item func(b int64) string) string {
	var items []string
	for _, b := range []byte(placeholder) {
		items = append(items, item(int64(b)))
	}
	return "[" + strings.Join(items, ",") + "]"
}

func encodedDecimal(unscaled int64) string {
	return `"` + base64.StdEncoding.EncodeToString(big.NewInt(unscaled).Bytes()) + `"`
}

func TestEveryFormOfThePlaceholder(t *testing.T) {
	const (
		text     = `"` + placeholder + `"`
		inBase64 = `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`
		array    = `"type":"array","items":`
	)
	integers := perByte(func(b int64) string { return fmt.Sprint(b) })
	forms := [][2]string{
		{`"type":"string"`, text},
		{`"name":"io.debezium.data.Json"`, text},
		{`"name":"io.debezium.data.VariableScaleDecimal"`, text},
		{`"type":"bytes"`, inBase64},
		{`"type":"string"`, strings.ReplaceAll(inBase64, "=", "")},
		{`"type":"string"`, `"5f5f646562657a69756d5f756e617661696c61626c655f76616c7565"`},
		{`"type":"map"`, `{` + text + `: ` + text + `}`},
		{`"name":"io.debezium.data.Json"`, fmt.Sprintf("%q", `{`+text+`:`+text+`}`)},
		{array + `{"type":"string"}`, `[` + text + `]`},
		{array + `{"type":"bytes"}`, `[` + inBase64 + `]`},
		{array + `{"name":"io.debezium.data.Uuid"}`, `["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`},
		{array + `{"type":"int64"}`, integers},
		{array + `{"name":"io.debezium.time.Date"}`, integers},
		{array + `{"type":"double"}`, perByte(func(b int64) string { return fmt.Sprint(b, ".0") })},
		{array + `{` + decimalType + `}`, perByte(func(b int64) string { return encodedDecimal(b * 100) })},
		{array + `{"name":"io.debezium.data.VariableScaleDecimal"}`,
			perByte(func(b int64) string { return `{"scale":0,"value":` + encodedDecimal(b) + `}` })},
	}
	using := []*spec.Spec{
		changeJob(t, `"where":"'vip' in v"`, daily),
		changeJob(t, `"key":"v.country"`, daily),
		changeJob(t, `"map":{"v":"len(v)"}`, daily),
		changeJob(t, "", ""),
		parse(t, `{"inputs":{"a":{"format":"debezium","key":"k"},"b":{"key":"k"}},"join":{"left":"a","right":"b"},`+
			daily+`,"aggregates":{"latest":{"fn":"last","field":"a"}}}`),
	}
	ignoring := []*spec.Spec{changeJob(t, "", daily), changeJob(t, `"map":{"v":"nil"}`, "")}
	for _, form := range forms {
		for _, change := range []string{typed(form[0], form[1]), untyped(form[1])} {
			for _, job := range using {
				expect(t, request(job, change), "1 refused: v: …REPLICA IDENTITY FULL")
			}
			for _, job := range ignoring {
				expect(t, request(job, change), `1 {"v":`+form[1]+`}`)
			}
		}
	}
	for _, value := range []string{
		`"about ` + placeholder + `"`, `[` + text + `,"b"]`, `{"note":` + text + `}`, `"{` + placeholder + `"`,
		strings.Replace(integers, "95", "96", 1), perByte(func(int64) string { return "null" }), `[12345678901234567890123456789]`,
	} {
		expect(t, request(using[0], untyped(value)), `1 {"v":`+value+`}`)
	}
}

func TestLogicalTypesByTheirUse(t *testing.T) {
	const (
		berlin    = daily + `,"timezone":"Europe/Berlin"`
		isoDate   = `"name":"io.debezium.time.IsoDate"`
		timestamp = `"name":"io.debezium.time.IsoTimestamp"`
		sent      = `"2024-01-31T23:30:00.5Z"`
		local     = `"2024-01-31T23:30:00.5"`
		year      = `"name":"io.debezium.time.Year"`
		bits      = `"name":"io.debezium.data.Bits"`
	)
	for _, tc := range []struct{ input, rest, schema, value, want string }{
		{`"time":"v"`, daily, isoDate, `"2024-01-31Z"`, `"2024-01-31"`},
		{`"revision":"v"`, daily, isoDate, `"2024-01-31Z"`, `"2024-01-31"`},
		{`"key":"v"`, daily, isoDate, `"2024-01-31Z"`, `"2024-01-31Z"`},
		{`"time":"v"`, berlin, timestamp, sent, local},
		{`"map":{"time":"v"}`, berlin, timestamp, sent, local},
		{`"where":"hour(v) < 8"`, berlin, timestamp, sent, local},
		{`"time":"v","map":{"v":"date(v)"}`, berlin, timestamp, sent, local},
		{`"where":"v == '2024-01-31Z'"`, daily, isoDate, `"2024-01-31Z"`, `"2024-01-31Z"`},
		{`"time":"v","revision":"v"`, berlin, timestamp, sent, local},
		{`"time":"v","id":["k","v"]`, berlin, timestamp, sent, local},
		{`"time":"v","id":["k","v"]`, daily, timestamp, sent, sent},
		{`"id":["k","v"]`, berlin, timestamp, sent, sent},
		{`"revision":"v"`, berlin, timestamp, sent, sent},
		{"", berlin, timestamp, sent, local},
		{"", berlin, timestamp, `null`, `null`},
		{"", berlin, `"items":{` + timestamp + `}`, `[` + sent + `]`, `[` + local + `]`},
		{"", berlin, `"name":"io.debezium.time.IsoTime"`, `"09:30:00Z"`, `"09:30:00"`},
		{"", berlin, `"name":"io.debezium.time.ZonedTime"`, `"09:30:00Z"`, `"09:30:00Z"`},
		{`"time":"v"`, berlin, `"name":"io.debezium.time.ZonedTimestamp"`, sent, sent},
		{`"time":"v"`, daily, year, `2024`, `"2024-01-01"`},
		{`"key":"v"`, daily, year, `2024`, `2024`},
		{`"where":"v == 258"`, daily, bits, `"AgE="`, `258`},
		{`"key":"v"`, daily, bits, `"AgE="`, `"AgE="`},
	} {
		expect(t, request(changeJob(t, tc.input, tc.rest), typed(tc.schema, tc.value)), `1 {"v":`+tc.want+`}`)
	}
	expect(t, request(changeJob(t, `"time":"v"`, daily), untyped(`"2024-01-31Z"`)), `1 {"v":"2024-01-31"}`)
}

func TestColumnsThatHoldJSON(t *testing.T) {
	const text = `"{\"to\": {\"country\": \"DE\"},\n \"n\": 1.10}"`
	for _, tc := range []struct{ input, rest, value, want string }{
		{`"key":"v.to.country"`, daily, text, `{"v":{"to":{"country":"DE"},"n":1.10}}`},
		{`"key":"v"`, daily, text, `{"v":` + text + `}`},
		{"", daily, text, `{"v":` + text + `}`},
		{`"key":["v","v.to.country"]`, daily, text, `{"v":` + text + `,"v.to":{"country":"DE"}}`},
		{`"where":"v.n > 1"`, "", text, `{"v":` + text + `,"v.n":1.10}`},
		{`"key":"v.n"`, daily, `"{no JSON}"`, `{"v":"{no JSON}"}`},
		{`"key":"v.n"`, daily, `"[1]"`, `{"v":"[1]"}`},
		{`"key":"v.n"`, daily, `null`, `{"v":null}`},
	} {
		job := changeJob(t, tc.input, tc.rest)
		expect(t, request(job, typed(`"name":"io.debezium.data.Json"`, tc.value)), "1 "+tc.want)
		expect(t, request(job, untyped(tc.value)), "1 "+tc.want)
	}
	deletion := `{"op":"d","before":{"v":"{\"id\":7}"}}`
	expect(t, request(changeJob(t, `"id":"v.id"`, daily), deletion), `1 {"v":{"id":7},"_op":"retract"}`)
}
