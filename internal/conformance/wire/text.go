package wire

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Lines returns the text of each item, on a line of its own.
func Lines[T fmt.Stringer](items []T) string {
	var b strings.Builder
	for _, item := range items {
		b.WriteString(item.String() + "\n")
	}
	return b.String()
}

// String returns t in seconds.
func (t Time) String() string {
	if t == None {
		return "none"
	}
	return strconv.FormatFloat(float64(t)/1000, 'f', -1, 64)
}

// Name returns what a job calls an ID of an input, which may be "".
func Name(input, id string) string {
	if input == "" {
		return id
	}
	return input + ":" + id
}

func (l Line) String() string {
	if l.Revision != "" {
		return "-" + Name(l.Input, l.Retract) + "#" + l.Revision
	}
	if l.Put == "" {
		return "-" + Name(l.Input, l.Retract)
	}
	return Name(l.Input, l.Put)
}

// String returns the write as a script's command.
func (w Write) String() string {
	text := string(w.Kind)
	if w.Kind == Watermark || w.Kind == Forget {
		text += " to=" + w.To.String()
	}
	if w.Input != "" {
		text += " input=" + w.Input
	}
	if w.DryRun {
		text += " dry-run"
	}
	if w.SkipInvalid {
		text += " skip-invalid"
	}
	if w.Restate {
		text += " restate"
	}
	return text + "\n" + Lines(w.Lines)
}

func (r Receipt) String() string {
	text := fmt.Sprintf("v%d W=%s", r.Version, r.Watermark)
	if r.Restated {
		text += " restated"
	}
	names := []string{"inserted", "replaced", "retracted", "unchanged", "filtered", "refused"}
	for i, n := range []int{r.Inserted, r.Replaced, r.Retracted, r.Unchanged, r.Filtered, r.Refused} {
		if n != 0 {
			text += fmt.Sprintf(" %s=%d", names[i], n)
		}
	}
	return text + "\n" + Lines(r.Refusals) + Lines(r.Changes)
}

func (r Refusal) String() string {
	text := fmt.Sprintf("line %d: %s %s", r.Line, r.Code, r.ID)
	if r.Version != 0 {
		return fmt.Sprintf("v%d %s", r.Version, text)
	}
	return text
}

func (p *Problem) String() string {
	text := "error: " + p.Code
	if p.ID != "" {
		text += " " + p.ID
	}
	if p.Window != nil {
		text += " " + p.Window.String()
	}
	return text
}

func (w Window) String() string {
	return strings.Join(w.Key, "/") + "[" + w.Start.String() + "," + w.End.String() + ")" + strings.Join(w.IDs, ",")
}

func (r Row) String() string {
	text := fmt.Sprintf("%s %s n=%d %s", r.Window, r.Phase, r.Count, r.Values)
	if len(r.Errors) > 0 {
		text += " errors=" + strings.Join(slices.Sorted(maps.Keys(r.Errors)), ",")
	}
	return text
}

func (c Change) String() string {
	var sides []string
	for _, r := range []*Row{c.Before, c.After} {
		if r != nil {
			sides = append(sides, r.String())
		}
	}
	text := c.Op + " " + strings.Join(sides, " -> ")
	if c.Version != 0 {
		text = fmt.Sprintf("v%d %s", c.Version, text)
	}
	if len(c.Cause) > 0 {
		text += " cause=" + strings.Join(c.Cause, ",")
	}
	return text
}

func (m Member) String() string {
	state := "active"
	if m.Sealed {
		state = "sealed"
	}
	name := append([]string{m.ID + "@" + m.Time.String()}, m.Key...)
	return fmt.Sprintf("%s %s %s", strings.Join(name, "/"), state, m.Event)
}

func (s Status) String() string {
	return fmt.Sprintf("v%d W=%s events: active=%d sealed=%d refused=%d rows: open=%d closing=%d final=%d",
		s.Version, s.Watermark, s.Active, s.Sealed, s.Refused, s.Rows.Open, s.Rows.Closing, s.Rows.Final)
}

func (p Probe) String() string {
	verdict := "accepted"
	if p.Code != "" {
		verdict = p.Code
	}
	return fmt.Sprintf("%s within_lateness=%t", verdict, p.WithinLateness)
}

func (c EventChange) String() string { return fmt.Sprintf("v%d %s %s", c.Version, c.Op, c.Event) }
