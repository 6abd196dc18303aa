package intake_test

import (
	"fmt"
	"testing"

	"github.com/errata-stream/errata/internal/intake"
	"github.com/errata-stream/errata/internal/spec"
)

// oneCell is a table with a time and one other cell.
func oneCell(job *spec.Spec, column, cell string) intake.Request {
	return request(job, "time;"+column+"\n1;"+cell+"\n", csvType)
}

func eventWith(field, text string) string { return fmt.Sprintf(`2 {"time":"1",%q:%q}`, field, text) }

func TestRoundedIDs(t *testing.T) {
	plain := jobWith(t, "")
	for _, cell := range []string{
		"1.23457E+11", "1,23457E+11", "1E+15", "1.20E+46", "-4.5E+12", "1.23E+08", "1.23456789012346E+017",
		"1.2345678901234568e+17", "1.23457e+06",
	} {
		expect(t, oneCell(plain, "id", cell), "2 refused: id: …a spreadsheet has rounded…format the column as text…")
		expect(t, oneCell(jobWith(t, `"id":["k","n"]`), "n", cell), "2 refused: n: …rounded…")
		expect(t, oneCell(jobWith(t, `"map":{"id":"concat(k, n)"}`), "n", cell), "2 refused: n: …rounded…")
		expect(t, oneCell(plain, "k", cell), eventWith("k", cell), `warning: the column "k" …rounded…`)
		expect(t, oneCell(jobWith(t, `"id":null`), "id", cell), eventWith("id", cell))
	}
	for _, cell := range []string{"12E45", "1e5", "1E10", "1e+05", "1.2e+07", "1.23456789012E+11", "A1.2E+11", "+4912345", "1.5E-11"} {
		expect(t, oneCell(plain, "id", cell), eventWith("id", cell))
	}
	expect(t, oneCell(plain, "v", "1.5E+11"), eventWith("v", "1.5E+11"))
}

func TestWholeNumbersWithDecimals(t *testing.T) {
	job := jobWith(t, "")
	for cell, whole := range map[string]string{"42.0": "42", "-1.00": "-1", "0,0": "0"} {
		for _, field := range []string{"id", "k"} {
			expect(t, oneCell(job, field, cell), eventWith(field, cell), fmt.Sprintf("warning: the column %q …%q…different from %q…", field, cell, whole))
		}
	}
	for _, cell := range []string{"42", "420", "4.20", "1.0.0", "v1.0", "10.0.0.0", ".0", "1.000"} {
		expect(t, oneCell(job, "k", cell), eventWith("k", cell))
	}
	expect(t, oneCell(job, "v", "42.0"), eventWith("v", "42.0"))
	expect(t, oneCell(jobWith(t, `"map":{"k":"number(k)"}`), "k", "42.0"), eventWith("k", "42.0"))
	expect(t, request(job, "time,k\n1,1.0\n1,2.0\n"), "2 …", "3 …", `warning: …"1.0"…`)

	joined := parse(t, `{"inputs":{"a":{"key":"k"},"b":{"key":"k"}},"join":{"left":"a","right":"b"},`+daily+
		`,"aggregates":{"users":{"fn":"distinct","field":"a.user"}}}`)
	expect(t, oneCell(joined, "user", "7.0"), eventWith("user", "7.0"), `warning: the column "user" …`)
}

func TestSpellingsOfNull(t *testing.T) {
	job := jobWith(t, "")
	for _, cell := range []string{`\N`, "NULL", "NaN", "#N/A", "None"} {
		expect(t, oneCell(job, "k", cell), eventWith("k", cell), `warning: the column "k" has the cell `+cell+",…input.null")
		expect(t, oneCell(job, "v", cell), "2 refused: v: …is not a number…input.null")
		expect(t, oneCell(job, "spare", cell), eventWith("spare", cell))
		expect(t, oneCell(parse(t, "{}"), "spare", cell), eventWith("spare", cell), "warning: …input.null")
		expect(t, oneCell(jobWith(t, `"where":"k != nil"`), "v", cell), eventWith("v", cell), "warning: …input.null")
	}
	expect(t, oneCell(job, "k", "NA"), eventWith("k", "NA"))
	expect(t, oneCell(job, "v", "NA"), "2 refused: v: …input.null")
	expect(t, request(job, "_op,id,v\nretract,a,NA\n"), `2 {"_op":"retract","id":"a","v":"NA"}`)
}

func TestTextsThatMeanNull(t *testing.T) {
	job := jobWith(t, `"null":["\\N","NA","-9,9"]`)
	expect(t, request(job, "time,k,v,spare\n1,\\N,\"NA\", NA \n1,na,\"-9,9\",\\Nx\n1,NULL,1.234,\n"),
		`2 {"time":"1","k":null,"v":null,"spare":null}`,
		`3 {"time":"1","k":"na","v":null,"spare":"\\Nx"}`,
		`4 {"time":"1","k":"NULL","v":"1.234","spare":null}`,
		"warning: …the cell NULL,…")
	expect(t, request(job, `{"k":"NA"}`), `plain: {"k":"NA"}`)
}
