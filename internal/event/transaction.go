package event

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
)

// Transaction is a batch of valid lines with different IDs.
type Transaction struct {
	Batch
	// IfVersion, unless it is nil, is the version that the job must be at for the transaction to
	// apply.
	IfVersion *uint64
	// IfUnchangedSince, unless it is nil, is a version after which none of its IDs may have been changed.
	IfUnchangedSince *uint64
}

// ReadTransaction reads {"changes": [...], "if_version": N, "if_unchanged_since": N}. Each change becomes a line, numbered
// by its position in the list. input, which may be "", is the input of the changes that name none.
func (r *Reader) ReadTransaction(body []byte, input string) (Transaction, error) {
	var t Transaction
	body = bytes.Trim(body, whitespace)
	if err := checkObject(body); err != nil {
		return t, err
	}
	var changes []byte
	conditions := map[string]**uint64{"if_version": &t.IfVersion, "if_unchanged_since": &t.IfUnchangedSince}
	for name, value := range entries(body) {
		switch {
		case string(name) == "changes":
			changes = value
		case conditions[string(name)] == nil:
			return t, badRequest(string(name), "is not a field of a transaction, which takes changes, if_version and if_unchanged_since")
		case !isAbsent(value):
			version, err := strconv.ParseUint(string(value), 10, 64)
			if err != nil {
				return t, badRequest(string(name), "must be a whole number from 0")
			}
			*conditions[string(name)] = &version
		}
	}
	if changes == nil || changes[0] != '[' {
		return t, badRequest("changes", `must be a list such as [{"op": "retract", "id": "a"}]`)
	}
	var err error
	t.Lines, err = r.readChanges(changes, input)
	for _, in := range r.inputs {
		if in != nil {
			t.Warnings = append(t.Warnings, in.warnings()...)
		}
	}
	return t, err
}

// checkObject returns an error unless the body is exactly one valid JSON object.
func checkObject(body []byte) error {
	value, err := jsontext.NewDecoder(bytes.NewBuffer(body)).ReadValue()
	if err != nil {
		return fault.New(fault.InvalidRequest, "the body is not valid JSON: %s", fault.Syntax(err))
	}
	if value[0] != '{' || len(value) < len(body) {
		return fault.New(fault.InvalidRequest, `the body must be one JSON object: {"changes": [...]}`)
	}
	return nil
}

func badRequest(field, why string) *fault.Error {
	return fault.InField(fault.InvalidRequest, field, "%s", why)
}

// readChanges reads a transaction's list of changes. It fails at the first that is invalid or
// repeats an ID.
func (r *Reader) readChanges(changes []byte, input string) ([]Line, error) {
	var lines []Line
	named := map[string]int32{}
	for _, change := range entries(changes) {
		if len(lines) == maxLines {
			return nil, fault.New(fault.TooLarge, "the transaction has more than the limit of 5,000,000 changes: send it in parts")
		}
		l := Line{Number: int32(len(lines) + 1)}
		if err := r.readChange(&l, change, input); err != nil {
			l.fail(err)
		} else if first, twice := named[string(l.ID)]; twice && l.ID != nil {
			l.fail(fault.New(fault.InvalidRequest, "event %s is also named by change %d, and a transaction "+
				"names each ID once: a put alone replaces an event", fault.Quote(l.ID), first))
		}
		if err := r.meter.check(); err != nil {
			return nil, err
		}
		if l.Err != nil {
			return nil, l.Err
		}
		named[string(l.ID)] = l.Number
		lines = append(lines, l)
	}
	return lines, nil
}

// readChange reads one element of a transaction's changes into a line.
func (r *Reader) readChange(l *Line, change []byte, input string) *fault.Error {
	op := descend(change, "op")
	if op == nil || string(literal(op)) != "put" && string(literal(op)) != "retract" {
		return badRequest("op", `must be "put" or "retract"`)
	}
	takes := []string{"op", "event", "input"}
	if string(literal(op)) == "retract" {
		takes = []string{"op", "id", "revision", "input"}
	}
	for name := range entries(change) {
		if !slices.Contains(takes, string(name)) {
			return badRequest(string(name), fmt.Sprintf("is not a field of a %s, which takes %v", literal(op), takes))
		}
	}
	if named := descend(change, "input"); !isBlank(named) {
		input = string(literal(named))
	}
	subject := descend(change, takes[1])
	if isAbsent(subject) {
		return badRequest(takes[1], "is required for a "+string(literal(op)))
	}
	if string(literal(op)) == "retract" {
		return r.readRetraction(l, input, subject, descend(change, "revision"))
	}
	number, err := r.schema.job.WritableInput(input)
	if err != nil {
		return err
	}
	return r.Input(number).line.readPutChange(l, subject)
}

// readRetraction reads the retraction of an ID into a line. If input is "", the ID may name its
// input, as in "input:id".
func (r *Reader) readRetraction(l *Line, input string, id, revision []byte) *fault.Error {
	name, own, hasPrefix := bytes.Cut(literal(id), []byte(":"))
	if input == "" && hasPrefix && len(name) > 0 && slices.Contains(r.schema.job.InputNames(), string(name)) {
		input = string(name)
		id = row.AppendText(nil, own)
	}
	number, err := r.schema.job.WritableInput(input)
	if err != nil {
		return err
	}
	return r.Input(number).line.readRetraction(l, id, revision)
}

// Retraction returns the transaction that retracts one event. The input and the
// revision may be "".
func (r *Reader) Retraction(input, id, revision string) (Transaction, error) {
	l := Line{Number: 1}
	if err := r.readRetraction(&l, input, row.AppendText(nil, id), row.AppendText(nil, revision)); err != nil {
		return Transaction{}, err
	}
	return Transaction{Batch: Batch{Lines: []Line{l}}}, nil
}
