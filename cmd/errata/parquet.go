package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"os"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/schollz/progressbar/v3"

	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/internal/parquetfile"
	"github.com/errata-stream/errata/internal/spec"
)

// cutParquet cuts a Parquet file into batches. A row's number stands for its line.
func cutParquet(file *inputFile, limits batchLimits, bar *progressbar.ProgressBar) (nextBatch, error) {
	source, err := file.readerAt()
	if err != nil {
		return nil, err
	}
	rows, err := parquetfile.Open(source, file.size)
	if err != nil {
		return nil, err
	}
	read := 0
	return func() (batch, error) {
		before := read
		var body []byte
		for read-before < limits.events && len(body) < limits.bytes {
			var err error
			body, err = rows.AppendNext(body)
			if errors.Is(err, io.EOF) && read > before {
				break
			}
			if err != nil {
				return batch{}, err
			}
			body = append(body, '\n')
			read++
		}
		_ = bar.Set64(int64(float64(file.size) * float64(read) / float64(max(rows.Rows(), 1))))
		return batch{body, "application/x-ndjson", func(line int) int { return before + line }}, nil
	}, nil
}

// printParquet writes rows to standard output, with the columns of rowLayout.
func printParquet(job *spec.Spec, rows iter.Seq2[client.Row, error]) error {
	header := rowLayout(job).header
	columns := make([]parquetfile.Column, len(header))
	var types []parquetfile.Type
	for range job.KeyFields() {
		types = append(types, parquetfile.Text)
	}
	types = append(types, parquetfile.Timestamp, parquetfile.Timestamp, parquetfile.Text, parquetfile.Integer)
	for i, name := range header {
		columns[i].Name = name
		if i < len(types) {
			columns[i].Type = types[i]
		}
	}
	file, err := parquetfile.NewWriter(columns)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	for r, err := range rows {
		if err == nil {
			err = file.Add(jsonCells(job, r))
		}
		if err != nil {
			return err
		}
	}
	out := bufio.NewWriter(os.Stdout)
	tooWide, err := file.Finish(out)
	if err != nil {
		return outputError(err)
	}
	for _, name := range tooWide {
		warn("the column %s is text, since its numbers need more than the 38 digits of a Parquet decimal", jsonText(name))
	}
	return outputError(out.Flush())
}

// jsonCells returns the cells of rowLayout as JSON.
func jsonCells(job *spec.Spec, r client.Row) (cells []jsontext.Value) {
	add := func(values ...any) {
		for _, value := range values {
			cells = append(cells, jsontext.Value(jsonText(value)))
		}
	}
	for _, part := range r.Key {
		add(part)
	}
	add(r.Start, r.End, r.Phase, r.Count)
	if job.Window.Type == spec.NoWindow {
		add(r.IDs, r.Values)
		return cells
	}
	var byName map[string]json.RawMessage
	_ = json.Unmarshal(r.Values, &byName) // A row's values are always an object.
	for _, a := range job.Aggregates {
		add(byName[a.Name])
	}
	return cells
}
