package store

import (
	"slices"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine"
)

// withTables is added to a state's number of inputs if each input is followed by its table.
// A job has fewer inputs than this.
const withTables = 64

func appendState(dst []byte, s *engine.State) []byte {
	dst = codec.AppendUint(dst, s.Version)
	dst = codec.AppendUint(dst, s.NextSeq)
	dst = codec.AppendInt(dst, s.Watermark)
	dst = codec.AppendInt(dst, s.Highest)
	dst = codec.AppendInt(dst, s.SealedThrough)
	dst = codec.AppendUint(dst, s.SealedEvents)
	dst = codec.AppendUint(dst, s.RefusedEvents)
	dst = codec.AppendUint(dst, s.FinalRows)
	dst = codec.AppendInt(dst, s.ExpiredThrough)
	dst = codec.AppendUint(dst, s.Floor)
	dst = codec.AppendUint(dst, s.FloorSeq)
	dst = codec.AppendInt(dst, s.KeepUntil)

	count := len(s.Inputs)
	hasTables := slices.ContainsFunc(s.Inputs, func(in engine.InputState) bool { return in.Table != "" })
	if hasTables {
		count += withTables
	}
	dst = codec.AppendLen(dst, count)
	for _, in := range s.Inputs {
		dst = codec.AppendInt(dst, in.Watermark)
		dst = codec.AppendInt(dst, in.Highest)
		dst = codec.AppendUint(dst, in.Cursor)
		if hasTables {
			dst = codec.AppendBytes(dst, in.Table)
		}
	}
	return dst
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
		FinalRows:      d.Uint(),
		ExpiredThrough: d.Int(),
		Floor:          d.Uint(),
		FloorSeq:       d.Uint(),
		KeepUntil:      d.Int(),
	}
	count := d.Uint()
	for range count % withTables {
		in := engine.InputState{Watermark: d.Int(), Highest: d.Int(), Cursor: d.Uint()}
		if count >= withTables {
			in.Table = d.Text()
		}
		s.Inputs = append(s.Inputs, in)
	}
	return s
}
