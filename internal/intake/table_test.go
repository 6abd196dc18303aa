package intake_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/intake"
	"github.com/errata-stream/errata/internal/intake/table"
	"github.com/errata-stream/errata/internal/spec"
)

const (
	csvType = "Content-Type: text/csv"
	clean   = "id,time,k,v\n007,2024-01-31,Köln €,1234.5\nb,2024-02-01,,-2\n"
	first   = `{"id":"007","time":"2024-01-31","k":"Köln €","v":"1234.5"}`
	second  = `{"id":"b","time":"2024-02-01","k":null,"v":"-2"}`
)

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }

func utf16(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	text, _ = unicode.UTF16(order, mark).NewEncoder().String(text)
	return text
}

var savedForms = []string{
	clean, "\ufeff" + clean, "\ufeff\ufeff" + clean, "\ufeff" + clean + "\ufeffid,time,k,v\n",
	strings.TrimSpace(clean), clean + "\n \n,,,\n,\n", clean + "id,time,k,v\n",
	edited("\n", "\r\n"), edited("\n", "\r"), edited(",", ";"), edited(",", "\t"), edited(",", "|"),
	edited(",", " , "), edited(",", " \t "), edited("\n", ",\n"), edited("id,time,k,v", ` ID ,"Time ",K,V`),
	edited("007", `"007"`, ",Köln €", `, "Köln €"`), edited(",", ";", ".", ","), edited(",", "\t", ".", ","),
	edited("1234.5", `"1234,5"`), edited("1234.5", `"1,234.5"`), edited(",", ";", "1234.5", "1.234,5"),
	edited(",", ";", "1234.5", "1\u00a0234,5"), edited("1234.5", "1'234.5"), edited(",-2", ",−2"),
	utf16(unicode.LittleEndian, unicode.UseBOM, edited(",", "\t", "\n", "\r\n")),
	utf16(unicode.BigEndian, unicode.UseBOM, clean), utf16(unicode.LittleEndian, unicode.IgnoreBOM, clean),
}

func TestTablesAsTheyAreSaved(t *testing.T) {
	job := jobWith(t, "")
	for _, body := range savedForms {
		expect(t, request(job, body, csvType), "2 "+first, "3 "+second)
		expect(t, request(job, body, "Content-Type: application/x-www-form-urlencoded"), "2 "+first, "3 "+second)
	}
	windows := edited("ö", "\xf6", "€", "\x80")
	expect(t, request(job, windows), "2 "+first, "3 "+second, "warning: …Windows-1252…")
	expect(t, request(job, windows, csvType+"; charset=Windows-1252"), "2 "+first, "3 "+second)
	expect(t, request(job, windows, csvType+"; charset=utf-8"), "2 refused: k: …charset…", "3 "+second)
	expect(t, request(job, "time,k\n1,\xcc\xe8\xf0\n", csvType+"; charset=windows-1251"), `2 {"time":"1","k":"Мир"}`)
	expect(t, request(job, "time,k\n1,ö\xf6\n"), "2 refused: k: …charset…")
	expect(t, request(job, "Sales; \"all\"\nTime,09:00,a,b,c\n\n"+clean), "5 "+first, "6 "+second, "warning: the header is on line 4…")
	expect(t, request(job, "sep=;\n"+edited(",", ";", "\nb", "\n\nb")), "3 "+first, "5 "+second)
}

func TestTableMistakes(t *testing.T) {
	job := jobWith(t, "")
	for body, want := range map[string][]string{
		"":                                 {"error: the table is empty…"},
		"a,b\n1,2\n":                       {`error: the table has no header…["id" "k" "time" "v"]…`},
		"PK\x03\x04":                       {"error: …save the sheet as CSV"},
		"time,v1,2":                        {"error: …--data-binary…"},
		"time,v\n":                         {"warning: …no rows"},
		"Time,TIME\n1,2\n":                 {"error: line 1: time: could be column 1…"},
		"time,Time,op,x,x,\n1,2,3,4,5,6\n": {`2 {"time":"1","Time":"2","op":"3","x":"4","x_5":"5","_6":"6"}`},
		"time,v\n1,2,5\n1\n":               {"2 refused: the row has 3 cell…", "3 refused: the row has 1 cell…"},
		"time,k\n1,\" a\n\"\"b \"\n2,5\" x\n3,\"a\"b\n4,\"open\n5,x\n": {
			`2 {"time":"1","k":" a\n\"b "}`, `4 {"time":"2","k":"5\" x"}`, "5 refused: …quotes…", "6 refused: …as of line 7…"},
		"time\n45322.5\n1.70669E+12\n": {"2 refused: time: …input.time_unit…", "3 refused: time: …lost its last digits…"},
		"_OP,id\nretract,a\n":          {`2 {"_op":"retract","id":"a"}`},

		utf16(unicode.LittleEndian, unicode.UseBOM, clean) + "x": {"error: line 4: the text is not valid utf-16:…"},
	} {
		expect(t, request(job, body, csvType), want...)
	}
	expect(t, request(job, clean, csvType+"; charset=klingon"), "error: Content-Type: …")
}

func TestJSONStaysJSON(t *testing.T) {
	job := jobWith(t, "")
	for _, body := range []string{`{"time":1}`, " [1,", `{time,v}`} {
		expect(t, request(job, body), "plain: "+body)
	}
	expect(t, request(job, "time,v", "Content-Type: application/json"), "plain: time,v")
	expect(t, request(job, utf16(unicode.LittleEndian, unicode.UseBOM, first)), "plain: "+first)
	r := request(job, first)
	if body, _ := intake.Decode(r); &body.Plain[0] != &r.Body[0] {
		t.Error("plain JSON was copied")
	}
}

func TestDecimalMarks(t *testing.T) {
	const refused = "?"
	for _, tc := range []struct {
		separator   string
		given       spec.Decimal
		cells, want string
	}{
		{",", "", "1.234 1,234", "1.234 ?"},
		{",", "", "1,234 2.5", "? 2.5"},
		{",", "", "1.234 2,5", "? 2.5"},
		{";", "", "1.234", "?"},
		{";", "", "1,234", "?"},
		{";", "", "1.234 2.5", "1.234 2.5"},
		{"\t", "", "1,234 0,125 1.234", "1.234 0.125 ?"},
		{";", "", "1,234 2,5 2.5", "? 2.5 2.5"},
		{";", "", "1.234.567 1,234,567 1234,567 1,5E+3 1,2,3 free", "1234567 1234567 1234.567 1.5E+3 1,2,3 free"},
		{";", ",", "1.234 1,234 2.5 7", "1234 1.234 ? 7"},
		{";", ".", "1.234 1,234 2,5", "1.234 1234 ?"},
	} {
		body, want := "time"+tc.separator+"v\n", strings.Fields(tc.want)
		for i, cell := range strings.Fields(tc.cells) {
			body += "1" + tc.separator + `"` + cell + "\"\n"
			if want[i] == refused {
				want[i] = fmt.Sprint(i+2, " refused: v: …input.decimal…")
			} else {
				want[i] = fmt.Sprintf(`%d {"time":"1","v":%q}`, i+2, want[i])
			}
		}
		r := request(jobWith(t, ""), body)
		r.Decimal = tc.given
		expect(t, r, want...)
	}
}

func TestWhichColumnsAreNumbers(t *testing.T) {
	const input = `"where":"unit_price > 1 and code != '1,5'","map":{"m":"number(replace(raw, ',', '.')) + len(split(tags ?? '', ','))"}`
	const body = "k;Unit Price;code;raw;tags;spare;ip\n1,5;1,5;1,5;1,5;1,5;1,5;192.168.100.200\n"
	const want = `2 {"k":"1,5","unit_price":"1.5","code":"1,5","raw":"1,5","tags":"1,5","spare":%q,"ip":"192.168.100.200"}`
	expect(t, request(jobWith(t, input), body), fmt.Sprintf(want, "1,5"), `warning: …"spare"…input.decimal…`)
	expect(t, request(jobWith(t, input+`,"decimal":","`), body), fmt.Sprintf(want, "1.5"))

	r := request(parse(t, `{"inputs":{"a":{"key":"k"},"b":{"key":"k"}},
		"join":{"type":"asof","left":"a","right":"b","where":"b.visib < 2 and a.other > 1"}}`), "K;Visib;Other\nx;0,25;y\n")
	r.Input = 1
	expect(t, r, `2 {"k":"x","visib":"0.25","Other":"y"}`)
}

// cut reads a table in parts, and gives the events under their lines in the whole.
func cut(job *spec.Spec, body string, rows int) (map[int]string, error) {
	text, encoding, err := charset.NewReader(iotest.HalfReader(strings.NewReader(body)))
	if err != nil {
		return nil, err
	}
	reader, err := intake.OpenTable(text, encoding, intake.FieldsOf(job, 0))
	events := map[int]string{}
	for err == nil {
		var part table.Part
		var decoded *intake.Body
		part, err = reader.Cut(rows, 1<<20)
		if errors.Is(err, io.EOF) {
			return events, nil
		}
		if err != nil {
			break
		}
		decoded, err = intake.Decode(request(job, string(part.Body), "Content-Type: "+part.ContentType))
		if err != nil {
			break
		}
		for record, failure := range decoded.Records {
			err = failure
			if err == nil && record.Err == nil {
				events[int(record.Line)+part.LineOffset] = string(record.Text)
			}
		}
	}
	return nil, err
}

func TestCuttingTables(t *testing.T) {
	job := jobWith(t, "")
	for _, body := range savedForms {
		if events, err := cut(job, body, 1); err != nil || len(events) != 2 || events[2] != first || events[3] != second {
			t.Errorf("%q gives %v, %v", body, events, err)
		}
	}
	if events, err := cut(job, "Title\n\ntime,k\n1,\"a\nb\"\n\n,\n2,c\n3,\xf6\n", 2); err != nil ||
		fmt.Sprint(events) != `map[4:{"time":"1","k":"a\nb"} 8:{"time":"2","k":"c"} 9:{"time":"3","k":"ö"}]` {
		t.Error(events, err)
	}
	if _, err := cut(job, "time,v\n1,1.234\n2,\"2,5\"\n", 1); err == nil || !strings.HasPrefix(err.Error(), "line 2: v: ") {
		t.Errorf("a mark that a later part contradicts gives %v", err)
	}
}
