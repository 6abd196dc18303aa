package table

import (
	"bytes"
	"slices"

	"golang.org/x/text/transform"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/intake/usage"
)

// Survey returns the columns and the first rows of a table for which there is no job yet. With no fields to find its
// header by, it takes the separator under which the most rows have one width, and the first full row of that width.
func Survey(text []byte) (columns []string, rows [][]string, _ error) {
	sample, _, _ := transform.Bytes(new(lineEnds), text[:min(len(text), SampleBytes)]) // It only drops and replaces bytes.
	if isWorkbook(sample) {
		return nil, nil, errWorkbook
	}
	for _, separator := range separatorsOf(sample) {
		even := evenRows(sample, separator)
		if len(even) > len(rows) || len(even) == len(rows) && len(even) > 0 && len(even[0]) > len(rows[0]) {
			rows = even
		}
	}
	// An index that pandas has written leaves the first cell of its header empty.
	header := slices.IndexFunc(rows, func(cells []string) bool { return !slices.Contains(cells[1:], "") })
	if header < 0 || countFilled(rows[0]) > len(rows[0])/2 {
		header = 0
	}
	if len(rows) == 0 {
		return nil, nil, fault.New(fault.InvalidRequest, "this is neither JSON nor a table of two or more columns with a header: convert it to CSV or NDJSON")
	}
	columns, refusal := nameColumns(rows[header], usage.Fields{})
	if refusal != nil {
		return nil, nil, refusal
	}
	return columns, rows[header+1:], nil
}

func countFilled(cells []string) (filled int) {
	for _, cell := range cells {
		if cell != "" {
			filled++
		}
	}
	return filled
}

// evenRows returns those of a sample's first rows that have the most usual width above one.
func evenRows(sample []byte, separator rune) (even [][]string) {
	byWidth := map[int][][]string{}
	rows := newRowReader(bytes.NewReader(sample), separator)
	for range sampleRows {
		row, err := rows.next()
		if err != nil {
			break
		}
		if row.err != nil || len(row.cells) < 2 || row.isBlank() || isAnnotation(&row) || separatorLine.MatchString(string(row.text)+"\n") {
			continue
		}
		cells := make([]string, len(row.cells))
		for i, cell := range row.cells {
			cells[i] = headerName(cell)
		}
		byWidth[len(cells)] = append(byWidth[len(cells)], cells)
		if len(byWidth[len(cells)]) > len(even) {
			even = byWidth[len(cells)]
		}
	}
	return even
}
