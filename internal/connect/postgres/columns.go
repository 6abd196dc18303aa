package postgres

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/intake/envelope"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// column is one of a sink's table.
type column struct {
	name string
	// kind is the type, as format_type writes it.
	kind string
	// identifies is whether the column is among those that tell a row from the others.
	identifies bool
	of         func(*splitRow) pgtype.Text
}

// splitRow is a row with the parts of its key and its values at hand.
type splitRow struct {
	row.Row
	key    []string
	values envelope.Object
}

const (
	timeKind  = "timestamp with time zone"
	endColumn = "window_end"
)

// systemColumns are the names that no table may give a column.
var systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

// PostgreSQL has no text with U+0000. Such a character is written as U+2400 and 0, and U+2400 itself twice, so
// that different keys stay different.
var (
	textWithoutNUL = strings.NewReplacer("\x00", "␀0", "␀", "␀␀")
	jsonWithoutNUL = strings.NewReplacer(`\\`, `\\`, `\u0000`, "␀0", `\u2400`, "␀␀", "␀", "␀␀")
)

func textCell(text string) pgtype.Text { return pgtype.Text{String: text, Valid: true} }

// jsonCell is null for nil.
func jsonCell(text []byte) pgtype.Text {
	return pgtype.Text{String: jsonWithoutNUL.Replace(quoteUnfitNumbers(string(text))), Valid: text != nil}
}

// maxNumericDigits is how far from the point a digit may be, on either side. PostgreSQL's lower limit is 16,383.
const maxNumericDigits = 16_000

var (
	longExponent   = regexp.MustCompile(`\d[eE][+-]?\d{4}`)
	stringOrNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?[\d.]+(?:[eE]([+-]?\d+))?`)
)

// quoteUnfitNumbers turns those numbers of a JSON text into strings that jsonb would refuse.
func quoteUnfitNumbers(text string) string {
	mayHaveOne := len(text) > maxNumericDigits-1000 || strings.ContainsAny(text, "eE") && longExponent.MatchString(text)
	if !mayHaveOne {
		return text
	}
	return stringOrNumber.ReplaceAllStringFunc(text, func(token string) string {
		if token[0] == '"' {
			return token
		}
		exponent, _ := strconv.ParseInt(stringOrNumber.FindStringSubmatch(token)[1], 10, 32) // One out of range gives the nearest.
		if int64(len(token))+max(exponent, -exponent) > maxNumericDigits {
			return `"` + token + `"`
		}
		return token
	})
}

// columnsOf returns the columns for a job's rows. A key field or an aggregate whose name is taken gets the one that
// a chain gives it.
func columnsOf(job *spec.Spec) ([]column, error) {
	own := []column{
		{"window_start", timeKind, true, func(r *splitRow) pgtype.Text { return textCell(instant.Format(r.Start)) }},
		{endColumn, timeKind, true, func(r *splitRow) pgtype.Text { return textCell(instant.Format(r.End)) }},
		{"phase", "text", false, func(r *splitRow) pgtype.Text { return textCell(r.Phase.String()) }},
		{"count", "bigint", false, func(r *splitRow) pgtype.Text { return textCell(strconv.FormatInt(r.Count, 10)) }},
	}
	if job.Window.Type == spec.NoWindow {
		own = append(own, column{"ids", "jsonb", true, idsCell}, column{"values", "jsonb", false, func(r *splitRow) pgtype.Text { return jsonCell(r.Values) }})
	}
	taken := slices.Concat(systemColumns, namesOf(own))
	var problem error
	claim := func(name, fallback string) string {
		if slices.Contains(taken, name) {
			name = fallback
		}
		if !spec.IsSQLName(name) || slices.Contains(taken, name) {
			problem = fmt.Errorf("can have no column %s: a name has at most %d bytes and no U+0000, and is used once", fault.Quote(name), spec.MaxSQLNameBytes)
		}
		taken = append(taken, name)
		return name
	}
	var columns []column
	for i, field := range job.KeyFields() {
		part := func(r *splitRow) pgtype.Text { return textCell(textWithoutNUL.Replace(r.key[i])) }
		columns = append(columns, column{claim(field, "key."+strconv.Itoa(i)), "text", true, part})
	}
	columns = append(columns, own...)
	for _, a := range job.Aggregates {
		kind := "numeric"
		if a.MayGiveObject || a.GivesList {
			kind = "jsonb"
		}
		columns = append(columns, column{claim(a.Name, "values."+a.Name), kind, false, func(r *splitRow) pgtype.Text { return jsonCell(r.values.Get(a.Name)) }})
	}
	return columns, problem
}

func idsCell(r *splitRow) pgtype.Text {
	_, ids := r.Key.Split()
	return jsonCell(ids.AppendJSON(nil))
}

func namesOf(columns []column) (names []string) {
	for _, c := range columns {
		names = append(names, c.name)
	}
	return names
}

// identityOf returns the columns that tell a row from the others.
func identityOf(columns []column) []column {
	return slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return !c.identifies })
}

// arraysOf returns the arguments of a statement over some rows: an array of texts for each column.
func arraysOf(columns []column, rows []row.Row) []any {
	cells := make([][]pgtype.Text, len(columns))
	for i := range cells {
		cells[i] = make([]pgtype.Text, len(rows))
	}
	for at, r := range rows {
		split := splitRow{Row: r, key: r.Key.Parts()}
		split.values, _ = envelope.ObjectOf(r.Values)
		for i, c := range columns {
			cells[i][at] = c.of(&split)
		}
	}
	arrays := make([]any, len(cells))
	for i := range cells {
		arrays[i] = cells[i]
	}
	return arrays
}

// statements change a table by the arrays that arraysOf makes.
type statements struct {
	// remove takes only the identity's columns, and the others take all.
	insert, update, remove string
}

// statementsOf returns the statements for a table, whose name is quoted.
func statementsOf(table string, columns []column) statements {
	assignments := comparisons(columns, "", false)
	identity := identityOf(columns)
	return statements{
		insert: fmt.Sprintf("INSERT INTO %s (%s) SELECT * FROM %s", table, quoteAll(namesOf(columns)), given(columns)),
		update: fmt.Sprintf("UPDATE %s AS stored SET %s FROM %s WHERE %s", table, strings.Join(assignments, ", "), given(columns),
			strings.Join(comparisons(columns, "stored.", true), " AND ")),
		remove: fmt.Sprintf("DELETE FROM %s AS stored USING %s WHERE %s", table, given(identity),
			strings.Join(comparisons(identity, "stored.", true), " AND ")),
	}
}

// given returns a subquery named given, which has the rows in a statement's arrays.
func given(columns []column) string {
	var values, arrays, aliases []string
	for i, c := range columns {
		aliases = append(aliases, fmt.Sprint("c", i))
		values = append(values, fmt.Sprintf("c%d::%s AS %s", i, c.kind, quote(c.name)))
		arrays = append(arrays, fmt.Sprintf("$%d::text[]", i+1))
	}
	return fmt.Sprintf("(SELECT %s FROM unnest(%s) AS texts(%s)) AS given",
		strings.Join(values, ", "), strings.Join(arrays, ", "), strings.Join(aliases, ", "))
}

// comparisons equates with given those columns that identify a row, or those that do not.
func comparisons(columns []column, qualifier string, identifying bool) (list []string) {
	for _, c := range columns {
		if c.identifies == identifying {
			list = append(list, fmt.Sprintf("%s%s = given.%[2]s", qualifier, quote(c.name)))
		}
	}
	return list
}
