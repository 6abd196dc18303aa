package store

import (
	"math"
	"slices"
	"sort"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/stamp"
	"github.com/errata-stream/errata/internal/store/kv"
	"github.com/errata-stream/errata/internal/store/record"
)

// Lineage is the migrations and erasures that a job has had. Each gave the job a new file, so a
// store's lineage never changes once its job runs.
//
// Migrations cut a job's life into eras, which are numbered from 0. All eras share the journal and the
// changelog. Each has its own spec, rules, locked rows and sealed members. An era after the first starts
// from a checkpoint, its start, whose active events are lines of earlier eras.
type Lineage struct {
	// Migrations are oldest first, so migration n ends era n.
	Migrations []Migration
	Erasures   []Erasure
}

// Migration is a commit that gave a job another spec.
type Migration struct {
	// Version is that of the commit, and NextSeq is the first sequence number after it.
	Version, NextSeq uint64
	Stamp            stamp.Stamp
	// KeptRows is whether every row stayed as it was, so that the changelog goes on.
	KeptRows bool
	// EarlierSpec and EarlierRules are those of the era that it ended.
	EarlierSpec  []byte
	EarlierRules rules.History
	// Inputs has, for each input of that era, its number in the next or NoInput.
	Inputs []uint8
}

// NoInput is the input of a line in an era that lacks the input which the line was sent to.
const NoInput = math.MaxUint8

// Erasure is all that remains of an erasure.
type Erasure struct {
	Version uint64
	Stamp   stamp.Stamp
	// Events counts the events that it removed, and Lines all the lines that it emptied.
	Events, Lines uint64
}

// Generation counts the files that the job had before this one.
func (l *Lineage) Generation() int { return len(l.Migrations) + len(l.Erasures) }

// Era returns the current era.
func (l *Lineage) Era() int { return len(l.Migrations) }

// EraOf returns the era of a version.
func (l *Lineage) EraOf(version uint64) int {
	return sort.Search(len(l.Migrations), func(i int) bool { return l.Migrations[i].Version > version })
}

// EraOfLine returns the era in which a line was sent.
func (l *Lineage) EraOfLine(seq uint64) int {
	return sort.Search(len(l.Migrations), func(i int) bool { return l.Migrations[i].NextSeq > seq })
}

// FirstVersion returns the version that an era starts with.
func (l *Lineage) FirstVersion(era int) uint64 {
	if era == 0 {
		return 0
	}
	return l.Migrations[era-1].Version
}

// LastErasure returns the version of the last erasure, or 0.
func (l *Lineage) LastErasure() uint64 {
	if len(l.Erasures) == 0 {
		return 0
	}
	return l.Erasures[len(l.Erasures)-1].Version
}

// LastReset returns the last version whose rows do not follow from the changelog that readers had
// before it, or 0.
func (l *Lineage) LastReset() uint64 {
	last := l.LastErasure()
	for _, m := range l.Migrations {
		if !m.KeptRows {
			last = max(last, m.Version)
		}
	}
	return last
}

// InEra returns a line as it was sent, with the number that its input has in the same or a later era.
func (l *Lineage) InEra(era int, line Line) Line {
	for _, m := range l.Migrations[min(l.EraOfLine(line.Seq), era):era] {
		if int(line.Input) >= len(m.Inputs) {
			line.Input = NoInput
			break
		}
		line.Input = m.Inputs[line.Input]
	}
	return line
}

// Clone returns a lineage whose lists can be changed.
func (l *Lineage) Clone() Lineage {
	return Lineage{Migrations: slices.Clone(l.Migrations), Erasures: slices.Clone(l.Erasures)}
}

func (l *Lineage) withoutStamps() Lineage {
	bare := l.Clone()
	for i := range bare.Migrations {
		bare.Migrations[i].Stamp = stamp.None
	}
	for i := range bare.Erasures {
		bare.Erasures[i].Stamp = stamp.None
	}
	return bare
}

func (l *Lineage) encode() []byte {
	dst := codec.AppendLen(nil, len(l.Migrations))
	for _, m := range l.Migrations {
		dst = codec.AppendUint(dst, m.Version)
		dst = codec.AppendUint(dst, m.NextSeq)
		dst = appendStamp(dst, m.Stamp)
		dst = codec.AppendBool(dst, m.KeptRows)
		dst = codec.AppendBytes(dst, m.EarlierSpec)
		dst = codec.AppendBytes(dst, m.Inputs)
		dst = codec.AppendBytes(dst, appendRules(nil, m.EarlierRules))
	}
	dst = codec.AppendLen(dst, len(l.Erasures))
	for _, e := range l.Erasures {
		dst = codec.AppendUint(dst, e.Version)
		dst = appendStamp(dst, e.Stamp)
		dst = codec.AppendUint(dst, e.Events)
		dst = codec.AppendUint(dst, e.Lines)
	}
	return dst
}

func decodeLineage(payload []byte) (l Lineage, err error) {
	d := codec.NewDecoder(payload)
	for range d.Count() {
		m := Migration{Version: d.Uint(), NextSeq: d.Uint(), Stamp: decodeStamp(d), KeptRows: d.Bool(), EarlierSpec: d.Bytes(), Inputs: d.Bytes()}
		m.EarlierRules, err = decodeRules(d.Bytes())
		if err != nil {
			return l, err
		}
		l.Migrations = append(l.Migrations, m)
	}
	for range d.Count() {
		l.Erasures = append(l.Erasures, Erasure{Version: d.Uint(), Stamp: decodeStamp(d), Events: d.Uint(), Lines: d.Uint()})
	}
	return l, d.Err()
}

func appendStamp(dst []byte, s stamp.Stamp) []byte {
	dst = codec.AppendInt(dst, s.At)
	dst = codec.AppendBytes(dst, s.By)
	return codec.AppendBytes(dst, s.Reason)
}

func decodeStamp(d *codec.Decoder) stamp.Stamp {
	return stamp.Stamp{At: d.Int(), By: d.Text(), Reason: d.Text()}
}

func loadLineage(tx kv.Tx) (Lineage, error) {
	payload, err := getMeta(tx, lineageKey)
	if err != nil || len(payload) == 0 {
		return Lineage{}, err
	}
	return decodeLineage(payload)
}

// PutLineage replaces the lineage of a store that no job runs on yet, and makes the tables of its eras.
// It must come before all else in its update that depends on eras.
func (u *Update) PutLineage(l Lineage) {
	u.store.Lineage = l
	u.addAction(func(w *writeTx) error {
		for era := 1; era <= l.Era(); era++ {
			if err := addEraBuckets(w.tx, era); err != nil {
				return err
			}
		}
		return listIn(w.tx, metaBucket).Put([]byte(lineageKey), l.encode(), record.S2)
	})
}

// addEraBuckets makes the buckets of an era, unless it has them.
func addEraBuckets(tx kv.Tx, era int) error {
	for _, name := range bucketsOfEra(era) {
		if tx.Bucket(name).Err() == nil {
			continue
		}
		if err := tx.CreateBucket(name); err != nil {
			return err
		}
		if err := listIn(tx, name).Init(); err != nil {
			return err
		}
	}
	return nil
}
