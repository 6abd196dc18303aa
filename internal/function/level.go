package function

import (
	"errors"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/num"
)

func init() {
	define(Function{Name: "integral", rank: 14, Bind: bindLevel(integral)})
	define(Function{Name: "time_avg", rank: 15, Bind: bindLevel(timeAvg)})
	define(Function{Name: "peak", rank: 16, Bind: bindLevel(peak)})
	define(Function{Name: "increase", rank: 17, Bind: bindLevel(increase)})
}

// Level is the value that a key's events leave at some moment.
type Level struct {
	// Exists is false before the first event.
	Exists bool
	Value  num.Decimal
}

// Append appends the stored form of a level.
func (l Level) Append(dst []byte) []byte {
	return appendNumber(codec.AppendBool(dst, l.Exists), l.Value)
}

// DecodeLevel reads what Append wrote.
func DecodeLevel(in *codec.Decoder) Level { return Level{Exists: in.Bool(), Value: readNumber(in)} }

// Leveled is an accumulator whose result also depends on the level that earlier events leave.
type Leveled interface {
	// Leave returns the level after the accumulator's events, given the one before them.
	Leave(before Level) Level
	// IsDelta reports whether an event adds to the level, and so counts for all later time.
	IsDelta() bool
}

// measure is what a function tells of a level.
type measure uint8

const (
	integral measure = iota
	timeAvg
	peak
	increase
	// lastValue tells nothing, and so only follows the level.
	lastValue
)

func bindLevel(m measure) func(Settings) Call {
	return func(s Settings) Call {
		fields := append(requiredField(s, aggregate.Number), Field{Kind: EventTime})
		settings := levelSettings{measure: m}
		if m != increase {
			settings.isDelta = s.Flag("delta")
		}
		if m == integral {
			settings.per = s.Duration("per", instant.Second)
		}
		return Call{Fields: fields, IsLevel: true, New: func() aggregate.Resetter { return &level{levelSettings: settings} }}
	}
}

// LastTime returns the call whose level is the time of a key's last event.
func LastTime() Call {
	create := func() aggregate.Resetter { return &level{levelSettings: levelSettings{measure: lastValue}} }
	return Call{Fields: []Field{{Kind: EventTime}, {Kind: EventTime}}, IsLevel: true, New: create}
}

type levelSettings struct {
	measure measure
	isDelta bool
	// per is the unit of time of an integral, in milliseconds.
	per int64
}

// level is the accumulator of all the functions of a level.
type level struct {
	levelSettings
	course
}

// course is how a level went, from one event to a later one. With deltas, it is measured from the level before them.
type course struct {
	exists bool
	// firstAt and lastAt are the times of those events, first is the first one's value, and last is the level after all.
	firstAt, lastAt, first, last num.Decimal
	// total is the measure up to lastAt. A peak leaves that moment out, since more events may share it, and so
	// there may be none yet.
	total    num.Decimal
	hasTotal bool
}

// courseOf returns the course of one event.
func courseOf(value, at num.Decimal) course {
	return course{exists: true, firstAt: at, lastAt: at, first: value, last: value}
}

func (l *level) Reset()        { l.course = course{} }
func (l *level) IsDelta() bool { return l.isDelta }

func (l *level) Add(args aggregate.Args) {
	later := courseOf(argument(args, 0).Number, argument(args, 1).Number)
	l.extend(&later)
}

func (l *level) Merge(later aggregate.Accumulator) { l.extend(&later.(*level).course) }

// extend goes on with a later course.
func (l *level) extend(later *course) {
	if !later.exists {
		return
	}
	if !l.exists {
		l.course = *later
		return
	}
	var offset num.Decimal
	if l.isDelta {
		offset = l.last
	}
	l.holdUntil(later.firstAt)
	switch l.measure {
	case integral, timeAvg:
		l.total = l.total.Add(later.total).Add(offset.Mul(later.lastAt.Sub(later.firstAt)))
	case peak:
		if later.hasTotal {
			l.raise(later.total.Add(offset))
		}
	case increase:
		rise := later.first.Sub(l.last)
		if rise.Sign() < 0 { // The counter has started again from 0.
			rise = later.first
		}
		l.total = l.total.Add(rise).Add(later.total)
	}
	l.last = later.last.Add(offset)
	l.lastAt = later.lastAt
}

// holdUntil measures the last level up to a time.
func (l *level) holdUntil(t num.Decimal) {
	switch {
	case l.measure == integral, l.measure == timeAvg:
		l.total = l.total.Add(l.last.Mul(t.Sub(l.lastAt)))
	case l.measure == peak && t.Cmp(l.lastAt) > 0:
		l.raise(l.last)
	}
}

func (l *level) raise(to num.Decimal) {
	if !l.hasTotal || to.Cmp(l.total) > 0 {
		l.total = to
		l.hasTotal = true
	}
}

func (l *level) Leave(before Level) Level {
	switch {
	case !l.exists:
		return before
	case l.isDelta:
		return Level{Exists: true, Value: before.Value.Add(l.last)}
	}
	return Level{Exists: true, Value: l.last}
}

var errNoRow = errors.New("a level belongs to one key and carries over from earlier events, so only the job's own rows have it")

// AppendResult gives the measure up to the last event. Rows use AppendResultIn.
func (l *level) AppendResult(dst []byte) ([]byte, error) { return l.total.Append(dst), nil }

func (l *level) AppendResultIn(dst []byte, frame Frame, before *Level) ([]byte, error) {
	if before == nil {
		return dst, errNoRow
	}
	whole := level{levelSettings: l.levelSettings}
	if before.Exists {
		whole.course = courseOf(before.Value, num.Int(frame.Start))
	}
	whole.extend(&l.course)
	if !whole.exists {
		return append(dst, null...), nil
	}
	end := num.Int(frame.End)
	whole.holdUntil(end)
	switch l.measure {
	case integral:
		units, err := whole.total.ShortQuo(num.Int(l.per))
		return units.Append(dst), err
	case timeAvg:
		mean, err := whole.total.ShortQuo(end.Sub(whole.firstAt))
		return mean.Append(dst), err
	}
	return whole.total.Append(dst), nil
}

// MarshalBinary writes 0 for no events, and otherwise 1, or 2 if there is a peak. The numbers follow.
func (l *level) MarshalBinary() ([]byte, error) {
	var stage int64
	if l.exists {
		stage++
	}
	if l.hasTotal {
		stage++
	}
	return marshalNumbers(stage, l.firstAt, l.lastAt, l.first, l.last, l.total)
}

func (l *level) UnmarshalBinary(data []byte) error {
	var stage int64
	err := unmarshalNumbers(data, &stage, &l.firstAt, &l.lastAt, &l.first, &l.last, &l.total)
	l.exists = stage > 0
	l.hasTotal = stage > 1
	return err
}
