package client

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// These are the reasons why a View refuses a commit. Match them with [errors.Is].
var (
	// ErrGap is a commit that is not the next of the view's job.
	ErrGap = errors.New("the commit does not follow the view's position")
	// ErrBeforeImage is a change whose Before is not the row that the view has.
	ErrBeforeImage = errors.New("the before-image is not the row held")
	// ErrIdentity is a change whose sides are different rows, or do not fit its Op.
	ErrIdentity = errors.New("the change is not of one row")
)

// View is the rows that a job's commits give. The zero value is empty, and at version 0.
// It is safe for concurrent use. It shares the slices of rows with its callers, who
// must not change them.
//
// Retention emits no change, so a view keeps the rows that the server has expired.
type View struct {
	mu        sync.RWMutex
	position  string
	version   uint64
	watermark *Time
	rows      map[identity]Row
}

// ViewState is a view as of one commit.
type ViewState struct {
	Position  string `json:"position"`
	Version   uint64 `json:"version"`
	Watermark *Time  `json:"watermark"`
	// Rows are sorted by end, start and key.
	Rows []Row `json:"rows"`
}

// identity is a row's identity in a form that can key a map.
type identity struct {
	key        string
	start, end int64
}

func identify(r *Row) identity {
	return identity{fmt.Sprintf("%q%q", r.Key, r.IDs), r.Start.UnixMilli(), r.End.UnixMilli()}
}

// incarnation returns the part of a position that tells a job from earlier jobs of the same name.
func incarnation(position string) string {
	_, after, _ := strings.Cut(position, "@")
	return after
}

// Apply applies all of a commit, or with an error none of it. It returns false for a
// commit that the view is already past. A snapshot replaces the rows.
func (v *View) Apply(commit Commit) (applied bool, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	sameJob := incarnation(commit.Position) == incarnation(v.position)
	rows := v.rows
	switch {
	case v.position != "" && sameJob && commit.Version <= v.version && !commit.Reset:
		return false, nil
	case commit.Snapshot:
		rows = nil
	case commit.Version != v.version+1 || v.position != "" && !sameJob:
		return false, fmt.Errorf("%w: %q after %q", ErrGap, commit.Position, v.position)
	}
	staged, err := stage(rows, commit.Changes)
	if err != nil {
		return false, fmt.Errorf("version %d: %w", commit.Version, err)
	}
	if rows == nil {
		rows = make(map[identity]Row, len(staged))
	}
	for id, row := range staged {
		if row == nil {
			delete(rows, id)
		} else {
			rows[id] = *row
		}
	}
	v.rows = rows
	v.version = commit.Version
	v.watermark = commit.Watermark
	v.position = cmp.Or(commit.Position, fmt.Sprint(commit.Version))
	return true, nil
}

// stage checks changes against rows, and returns what each changed row becomes, or nil if it is
// deleted.
func stage(rows map[identity]Row, changes []Change) (map[identity]*Row, error) {
	staged := make(map[identity]*Row, len(changes))
	for _, c := range changes {
		if !c.wellFormed() {
			return nil, fmt.Errorf("%w: %s of %s to %s", ErrIdentity, c.Op, describe(c.Before), describe(c.After))
		}
		id := identify(cmp.Or(c.Before, c.After))
		current, changed := staged[id]
		if row, ok := rows[id]; ok && !changed {
			current = &row
		}
		if !sameImage(current, c.Before) {
			return nil, fmt.Errorf("%w: it is %s, and the view has %s", ErrBeforeImage, describe(c.Before), describe(current))
		}
		staged[id] = c.After
	}
	return staged, nil
}

// wellFormed reports whether a change's Op fits its two sides, and they are the same row.
func (c *Change) wellFormed() bool {
	switch {
	case c.Before == nil:
		return c.Op == OpInsert && c.After != nil
	case c.After == nil:
		return c.Op == OpDelete
	}
	return c.Op == OpUpdate && identify(c.Before) == identify(c.After)
}

func describe(r *Row) string {
	text, _ := json.Marshal(r) // The text is only for an error message.
	return string(text)
}

func sameImage(a, b *Row) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Phase == b.Phase && a.Count == b.Count && maps.Equal(a.Errors, b.Errors) && sameJSON(a.Values, b.Values)
}

// sameJSON reports whether two JSON texts are equal apart from spaces and escapes, which saving a
// view may change.
func sameJSON(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	var values [2]any
	for i, text := range [][]byte{a, b} {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if decoder.Decode(&values[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(values[0], values[1])
}

// Position is the After of a subscription that continues the view. It is "" at first.
func (v *View) Position() string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.position
}

// State returns the rows together with the version that they are of.
func (v *View) State() ViewState {
	v.mu.RLock()
	rows := slices.AppendSeq(make([]Row, 0, len(v.rows)), maps.Values(v.rows))
	state := ViewState{Position: v.position, Version: v.version, Watermark: v.watermark, Rows: rows}
	v.mu.RUnlock()
	slices.SortFunc(state.Rows, func(a, b Row) int {
		return cmp.Or(a.End.Compare(b.End.Time), a.Start.Compare(b.Start.Time), slices.Compare(a.Key, b.Key), slices.Compare(a.IDs, b.IDs))
	})
	return state
}

// Save writes the view's state as JSON.
func (v *View) Save(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v.State())
}

// LoadView reads what Save wrote.
func LoadView(r io.Reader) (*View, error) {
	var state ViewState
	if err := json.NewDecoder(r).Decode(&state); err != nil {
		return nil, fmt.Errorf("reading a view: %w", err)
	}
	version, _, _ := strings.Cut(state.Position, "@")
	if state.Rows == nil || cmp.Or(version, "0") != fmt.Sprint(state.Version) {
		return nil, errors.New("reading a view: this is not what Save writes")
	}
	v := &View{position: state.Position, version: state.Version, watermark: state.Watermark, rows: map[identity]Row{}}
	for _, row := range state.Rows {
		v.rows[identify(&row)] = row
	}
	return v, nil
}
