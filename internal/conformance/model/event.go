package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// event is one version of an event, or a pair. It is never modified.
type event struct {
	// id starts with the name of the event's input.
	id    string
	input string
	time  wire.Time
	// nanos is the part of the time past that millisecond.
	nanos int64
	key   []string
	sent  fields
	// fields includes the mapped ones.
	fields   fields
	filtered bool
	// revision is nil if the event has none.
	revision *big.Rat
	raw      string

	// left and right are the events of a pair, and right may be nil.
	left, right *event
	unreadable  bool

	// items is nil unless the event's input has each. An item has its owner, and its index among the owner's.
	items []*event
	owner *event
	index int
}

// parts returns the members that an event, which may be nil, makes in a job without a join.
func (e *event) parts() []*event {
	if e != nil && e.items != nil {
		return e.items
	}
	return []*event{e}
}

// sources returns the events that a member of a row is made of.
func (e *event) sources() []*event {
	switch {
	case e.owner != nil:
		return []*event{e.owner}
	case e.left == nil:
		return []*event{e}
	case e.right == nil:
		return []*event{e.left}
	}
	return []*event{e.left, e.right}
}

func (e *event) ids() (ids []string) {
	for _, source := range e.sources() {
		ids = append(ids, source.id)
	}
	return ids
}

// value is a field. The zero value is a missing one.
type value struct {
	kind kind
	// text is, for a number, its plain decimal.
	text string
	// number is also set for numeric text.
	number *big.Rat
}

type kind int

const (
	missing kind = iota
	null
	text
	number
	// other values are compared as they are written.
	other
	// failed is the value of an expression that failed.
	failed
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
		v.kind = other
		v.text = string(raw)
		if n, ok := new(big.Rat).SetString(v.text); ok {
			*v = numberOf(n)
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

// json returns the fields as an object, but for those that are a part of another.
func (f fields) json() string {
	var members []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if !strings.Contains(name, ".") {
			members = append(members, strconv.Quote(name)+":"+f[name].json())
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func numberOf(n *big.Rat) value { return value{kind: number, text: decimal(n), number: n} }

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
func (s *spec) read(input, raw, assignedID string) (e *event, valid bool) {
	in := s.Inputs[input]
	e = &event{id: wire.Name(input, assignedID), input: input, raw: raw, key: []string{}}
	if json.Unmarshal([]byte(raw), &e.sent) != nil {
		return e, false
	}
	e.fields, e.filtered, e.revision = maps.Clone(e.sent), !in.Where.holds(e.sent), e.sent[in.Revision].number
	for name, compute := range in.Map {
		e.fields[name] = compute(e.sent)
	}
	if id := e.fields["id"].text; id != "" && string(in.ID) != "null" {
		e.id = wire.Name(input, id)
	}
	if input != "" && s.Join == nil {
		e.fields["_input"] = value{kind: text, text: input}
	}
	if in.Each != "" {
		valid = s.readItems(in, e)
	} else {
		valid = s.place(in, e)
	}
	return e, valid || e.filtered
}

// readItems gives an event its items, and the time and key of the earliest. One without any is filtered out.
func (s *spec) readItems(in input, e *event) (valid bool) {
	var list []fields
	_ = json.Unmarshal([]byte(e.fields[in.Each].text), &list)
	if len(list) == 0 || e.filtered {
		e.filtered = true
		return s.place(in, e)
	}
	valid = true
	for i, own := range list {
		item := &event{id: e.id, input: e.input, key: []string{}, fields: maps.Clone(e.fields), revision: e.revision, owner: e, index: i}
		for name, v := range own {
			item.fields["_item."+name] = v
		}
		valid = s.place(in, item) && valid
		e.items = append(e.items, item)
	}
	earliest := slices.MinFunc(e.items, byTime)
	e.time, e.nanos, e.key = earliest.time, earliest.nanos, earliest.key
	return valid
}

// place gives an event or an item its key and its time.
func (s *spec) place(in input, e *event) (valid bool) {
	for _, field := range in.Key {
		e.key = append(e.key, e.fields[field].text)
	}
	e.time, e.nanos, valid = readTime(e.fields[cmp.Or(in.Time, "time")])
	if !valid {
		e.time = wire.None
	}
	valid = valid && (in.Revision == "" || e.revision != nil)
	for _, a := range s.Aggregates {
		valid = valid && s.accepts(a, e)
	}
	return valid
}

// readTime knows seconds and full RFC 3339.
func readTime(v value) (t wire.Time, nanos int64, valid bool) {
	if v.number != nil {
		all := new(big.Int).Mul(v.number.Num(), big.NewInt(1e9))
		ms, rest := all.Div(all, v.number.Denom()).DivMod(all, big.NewInt(1e6), new(big.Int))
		return wire.Time(ms.Int64()), rest.Int64(), true
	}
	parsed, err := time.Parse(time.RFC3339, v.text)
	return wire.Time(parsed.UnixMilli()), int64(parsed.Nanosecond() % 1e6), err == nil
}

func byTime(a, b *event) int {
	return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.nanos, b.nanos))
}

func byTimeAndID(a, b *event) int {
	if order := byTime(a, b); order != 0 {
		return order
	}
	byID := slices.CompareFunc(a.sources(), b.sources(), func(a, b *event) int { return strings.Compare(a.sortKey(), b.sortKey()) })
	return cmp.Or(byID, cmp.Compare(a.index, b.index))
}

// sortKey returns a text that sorts as the event's ID does.
func (e *event) sortKey() string {
	input := wire.Name(e.input, "")
	own := strings.TrimPrefix(e.id, input)
	if version, line, ok := strings.Cut(own, "-"); ok && strings.HasPrefix(own, "~") {
		return fmt.Sprintf("2 %20s %20s", version, line)
	}
	return fmt.Sprintf("1 %s %4d %s", input, len(own), own)
}
