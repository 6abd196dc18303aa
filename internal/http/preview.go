package http

import (
	"cmp"
	"net/http"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/intake"
	"github.com/errata-stream/errata/internal/preview"
	"github.com/errata-stream/errata/internal/row"
)

func (s *server) Preview(w http.ResponseWriter, r *http.Request) {
	serve(s, w, r, noParams{}, func() error {
		_, body, err := readObject(r, "sample", "cut", "spec", "input")
		if err != nil {
			return err
		}
		var sample preview.Sample
		var input string
		err = cmp.Or(
			decodeField(body, "sample", &sample.Bytes, "the start of a file, in base64"),
			decodeField(body, "cut", &sample.IsCut, "true or false"),
			decodeField(body, "input", &input, "the name of an input"))
		if err != nil {
			return err
		}
		if body["spec"] == nil {
			columns, err := preview.Columns(sample)
			if err != nil {
				return err
			}
			return respond(w, http.StatusOK, gen.Preview{Columns: describeEach(columns, describeColumn)})
		}
		outcome, err := runQuery(s, r, "", func() (*preview.Outcome, error) { return preview.Run(r.Context(), s.DB, body["spec"], input, sample) })
		if err != nil {
			return err
		}
		return respond(w, http.StatusOK, gen.Preview{
			Receipt: new(describeReceipt(outcome.Receipt)), Job: new(describeJob(outcome.Status, "")), Rows: new(array(outcome.Rows, appendRow)),
		})
	})
}

func describeColumn(c *intake.Column) gen.Column {
	return gen.Column{Name: c.Name, Kind: string(c.Kind), Example: c.Example}
}

// appendRow appends a row exactly as the results have it.
func appendRow(r *errata.Row, dst []byte) []byte {
	return (&row.Row{Identity: identityOf(r), Image: imageOf(r)}).AppendJSON(dst)
}
