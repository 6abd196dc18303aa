package model

import (
	"encoding/json"
	"maps"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// event is one version of an event. It is never modified.
type event struct {
	id       string
	time     wire.Time
	key      []string
	sent     fields
	fields   fields // with the mapped ones
	filtered bool
	revision *big.Rat // or nil
	raw      string
}

// value is a field. The zero value is a missing one.
type value struct {
	kind   kind
	text   string   // a number's is its plain decimal
	number *big.Rat // also of numeric text
}

type kind int

const (
	missing kind = iota
	null
	text
	number
	other // compared as written
)

func (v *value) UnmarshalJSON(raw []byte) error {
	switch {
	case string(raw) == "null":
		v.kind = null
	case raw[0] == '"':
		v.kind = text
		if err := json.Unmarshal(raw, &v.text); err != nil {
			return err
		}
		v.number, _ = new(big.Rat).SetString(v.text)
	default:
		v.kind, v.text = other, string(raw)
		if n, ok := new(big.Rat).SetString(v.text); ok {
			*v = value{kind: number, text: decimal(n), number: n}
		}
	}
	return nil
}

func (v value) json() string {
	switch v.kind {
	case missing, null:
		return "null"
	case text:
		return strconv.Quote(v.text)
	default:
		return v.text
	}
}

func decimal(n *big.Rat) string {
	digits, _ := n.FloatPrec()
	return n.FloatString(digits)
}

// same reports whether two versions, either of which may be nil, have the same
// fields and values.
func same(a, b *event) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	return maps.EqualFunc(a.sent, b.sent, func(x, y value) bool { return x.kind == y.kind && x.text == y.text })
}

// read returns an event, with its ID even if it is not valid.
func (s *spec) read(raw, assignedID string) (e *event, valid bool) {
	e = &event{id: assignedID, raw: raw, key: []string{}}
	if json.Unmarshal([]byte(raw), &e.sent) != nil {
		return e, false
	}
	e.fields, e.filtered, e.revision = maps.Clone(e.sent), !s.Input.Where.holds(e.sent), e.sent[s.Input.Revision].number
	for name, compute := range s.Input.Map {
		e.fields[name] = compute(e.sent)
	}
	if id := e.fields["id"].text; id != "" && string(s.Input.ID) != "null" {
		e.id = id
	}
	for _, field := range s.Input.Key {
		e.key = append(e.key, e.fields[field].text)
	}
	e.time, valid = readTime(e.fields["time"])
	if !valid {
		e.time = wire.None
	}
	valid = valid && (s.Input.Revision == "" || e.revision != nil)
	for _, a := range s.Aggregates {
		valid = valid && a.accepts(e)
	}
	return e, valid || e.filtered
}

// readTime knows seconds and full RFC 3339.
func readTime(v value) (wire.Time, bool) {
	if v.number != nil {
		ms := new(big.Int).Mul(v.number.Num(), big.NewInt(1000))
		return wire.Time(ms.Div(ms, v.number.Denom()).Int64()), true
	}
	t, err := time.Parse(time.RFC3339, v.text)
	return wire.Time(t.UnixMilli()), err == nil
}

func byTimeAndID(a, b *event) int {
	if a.time != b.time {
		return int(a.time - b.time)
	}
	return strings.Compare(a.id, b.id)
}
