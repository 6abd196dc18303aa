package store

import (
	"slices"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
)

// These are added to a state's number of inputs, which is less than the first, if the state has
// more than those of format 1 do.
const (
	// withTables has each input followed by its table.
	withTables = 64
	// withRestating has each input end in its MissedRestatement, and the state in its RestatableAfter.
	withRestating = 128
	// withKeptRows has the state end in its RowsExpiredThrough.
	withKeptRows = 256
	// withSources has the state end in each input's Source.
	withSources = 512
)

func appendState(dst []byte, s *engine.State) []byte {
	dst = codec.AppendUint(dst, s.Version)
	dst = codec.AppendUint(dst, s.NextSeq)
	dst = codec.AppendInt(dst, s.Watermark)
	dst = codec.AppendInt(dst, s.Highest)
	dst = codec.AppendInt(dst, s.SealedThrough)
	dst = codec.AppendUint(dst, s.SealedEvents)
	dst = codec.AppendUint(dst, s.RefusedEvents)
	dst = codec.AppendUint(dst, s.LockedRows)
	dst = codec.AppendInt(dst, s.ExpiredThrough)
	dst = codec.AppendUint(dst, s.Floor)
	dst = codec.AppendUint(dst, s.FloorSeq)
	dst = codec.AppendInt(dst, s.KeepUntil)

	count := len(s.Inputs)
	hasTables := slices.ContainsFunc(s.Inputs, func(in engine.InputState) bool { return in.Table != "" })
	if hasTables {
		count += withTables
	}
	hasRestating := s.RestatableAfter != instant.Never ||
		slices.ContainsFunc(s.Inputs, func(in engine.InputState) bool { return in.MissedRestatement != 0 })
	if hasRestating {
		count += withRestating
	}
	hasKeptRows := s.RowsExpiredThrough != s.ExpiredThrough
	if hasKeptRows {
		count += withKeptRows
	}
	hasSources := slices.ContainsFunc(s.Inputs, func(in engine.InputState) bool { return in.Source != nil })
	if hasSources {
		count += withSources
	}
	dst = codec.AppendLen(dst, count)
	for _, in := range s.Inputs {
		dst = codec.AppendInt(dst, in.Watermark)
		dst = codec.AppendInt(dst, in.Highest)
		dst = codec.AppendUint(dst, in.Cursor)
		if hasTables {
			dst = codec.AppendBytes(dst, in.Table)
		}
		if hasRestating {
			dst = codec.AppendUint(dst, in.MissedRestatement)
		}
	}
	if hasRestating {
		dst = codec.AppendInt(dst, s.RestatableAfter)
	}
	if hasKeptRows {
		dst = codec.AppendInt(dst, s.RowsExpiredThrough)
	}
	for i := 0; hasSources && i < len(s.Inputs); i++ {
		dst = appendSource(dst, s.Inputs[i].Source)
	}
	return dst
}

// appendSource appends the state of a source, which may be nil.
func appendSource(dst []byte, s *engine.SourceState) []byte {
	dst = codec.AppendBool(dst, s != nil)
	if s == nil {
		return dst
	}
	dst = codec.AppendBytes(dst, s.Origin)
	dst = codec.AppendBool(dst, s.IsCopying)
	dst = codec.AppendBytes(dst, s.Gap)
	dst = codec.AppendLen(dst, len(s.Partitions))
	for _, p := range s.Partitions {
		dst = codec.AppendUint(dst, p.Next)
		dst = codec.AppendInt(dst, p.Detail)
		dst = codec.AppendInt(dst, p.Highest)
	}
	return dst
}

func decodeSource(d *codec.Decoder) *engine.SourceState {
	if !d.Bool() {
		return nil
	}
	s := &engine.SourceState{Origin: d.Text(), IsCopying: d.Bool(), Gap: d.Text()}
	for range d.Count() {
		s.Partitions = append(s.Partitions, engine.Partition{Next: d.Uint(), Detail: d.Int(), Highest: d.Int()})
	}
	if len(s.Partitions) == 0 {
		d.Fail()
	}
	return s
}

func decodeState(d *codec.Decoder) engine.State {
	s := engine.State{
		Version:        d.Uint(),
		NextSeq:        d.Uint(),
		Watermark:      d.Int(),
		Highest:        d.Int(),
		SealedThrough:  d.Int(),
		SealedEvents:   d.Uint(),
		RefusedEvents:  d.Uint(),
		LockedRows:     d.Uint(),
		ExpiredThrough: d.Int(),
		Floor:          d.Uint(),
		FloorSeq:       d.Uint(),
		KeepUntil:      d.Int(),
	}
	count := d.Uint()
	for range count % withTables {
		in := engine.InputState{Watermark: d.Int(), Highest: d.Int(), Cursor: d.Uint()}
		if count&withTables != 0 {
			in.Table = d.Text()
		}
		if count&withRestating != 0 {
			in.MissedRestatement = d.Uint()
		}
		s.Inputs = append(s.Inputs, in)
	}
	s.RestatableAfter = instant.Never
	if count&withRestating != 0 {
		s.RestatableAfter = d.Int()
	}
	s.RowsExpiredThrough = s.ExpiredThrough
	if count&withKeptRows != 0 {
		s.RowsExpiredThrough = d.Int()
	}
	for i := 0; count&withSources != 0 && i < len(s.Inputs); i++ {
		s.Inputs[i].Source = decodeSource(d)
	}
	return s
}
