package store

import (
	"crypto/sha256"
	"hash"
	"io"
	"iter"
	"slices"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/rules"
)

// An export is a job's entries, and not its blocks, index or checkpoints, which depend on how its
// writes happened to be grouped. It is a sequence of frames, each a kind and a payload.
// docs/storage.md describes it.

const (
	exportMagic  = "errata export "
	exportFormat = 2
	// exportStepBytes is about how much is read in one transaction, and then sent.
	exportStepBytes = 1 << 20
)

// The kinds of frame, in the order that they come.
const (
	specFrame    = 's'
	rulesFrame   = 'r' // An export of format 1 has none.
	sinksFrame   = 'k' // Only an export with sinks has one.
	lineageFrame = 'm' // Only a job that has been migrated or erased has one.
	baseFrame    = 'b'
	startFrame   = 'c' // There is one for each era after that of the base.
	lineFrame    = 'l'
	entryFrame   = 'e'
	eraFrame     = 'n' // It comes before the entries of each era but era 0.
	endFrame     = 'z'
)

// Export is a job's history, from a base on.
type Export struct {
	Spec  []byte
	Rules rules.History
	// Sinks is nil unless the spec has sinks.
	Sinks   *SinkPlaces
	Lineage Lineage
	// Base is from AsBase.
	Base *Checkpoint
	// Eras has the stretch of each era, from that of the base on.
	Eras []Stretch
	// WithoutStamps leaves out when the commits were made, by whom and why.
	WithoutStamps bool
	// View runs read in a read transaction of the job's store.
	View func(read func(*Reader) error) error
}

// SinkPlaces is where a job's sinks are to go on.
type SinkPlaces struct {
	// Incarnation is what the sinks call the job.
	Incarnation string
	// Cursors has the last version that was delivered to each, by its ID.
	Cursors map[string]uint64
}

// frameWriter gathers frames, so that they can be sent while no transaction is open.
type frameWriter struct {
	out io.Writer
	// digest covers all that has been sent.
	digest   hash.Hash
	gathered []byte
}

func (w *frameWriter) add(kind byte, payload []byte) {
	w.gathered = append(w.gathered, kind)
	w.gathered = codec.AppendBytes(w.gathered, payload)
}

// send writes what has been gathered.
func (w *frameWriter) send() error {
	w.digest.Write(w.gathered)
	_, err := w.out.Write(w.gathered)
	w.gathered = w.gathered[:0]
	return err
}

// Write writes the export.
func (x *Export) Write(out io.Writer) error {
	w := &frameWriter{out: out, digest: sha256.New()}
	w.gathered = append([]byte(exportMagic), '0'+exportFormat, '\n')
	w.add(specFrame, x.Spec)
	w.add(rulesFrame, appendRules(nil, x.Rules))
	if x.Sinks != nil {
		w.add(sinksFrame, appendCursors(codec.AppendBytes(nil, x.Sinks.Incarnation), x.Sinks.Cursors))
	}
	lineage := x.Lineage
	if x.WithoutStamps {
		lineage = lineage.withoutStamps()
	}
	if lineage.Generation() > 0 {
		w.add(lineageFrame, lineage.encode())
	}
	w.add(baseFrame, x.Base.encode())
	for _, start := range x.Base.starts {
		w.add(startFrame, start.encode())
	}
	if err := x.writeLines(w); err != nil {
		return err
	}
	for i := range x.Eras {
		if err := x.writeEra(w, i); err != nil {
			return err
		}
	}
	w.add(endFrame, w.digest.Sum(nil)) // Each table has sent all that was gathered.
	return w.send()
}

// writeEra writes the entries of the era at an index of Eras.
func (x *Export) writeEra(w *frameWriter, index int) error {
	era := x.Lineage.EraOf(x.Base.State.Version) + index
	if era > 0 {
		w.add(eraFrame, codec.AppendLen(nil, era))
	}
	for _, t := range append([]table{commitTable, refusedTable}, effectTables...) {
		keys := x.Eras[index].keys(t)
		if t == commitTable && index > 0 { // The commit of a migration is in no stretch.
			keys.from = codec.UintKey(x.Eras[index].From.Version)
		}
		if err := x.writeTable(w, t, era, keys); err != nil {
			return err
		}
	}
	return nil
}

// seqs yields the sequence numbers of the lines that the base needs, and of all after it.
func (x *Export) seqs(yield func(uint64) bool) {
	for seq := range x.Base.EarlierLines(0) {
		if !yield(seq) {
			return
		}
	}
	for seq := x.Base.State.NextSeq; seq < x.Eras[len(x.Eras)-1].To.NextSeq; seq++ {
		if !yield(seq) {
			return
		}
	}
}

func (x *Export) writeLines(w *frameWriter) error {
	next, stop := iter.Pull(x.seqs)
	defer stop()
	var payload []byte
	var lastSeq uint64
	seq, more := next()
	for more {
		err := x.View(func(r *Reader) error {
			for more && len(w.gathered) < exportStepBytes {
				l, err := r.SentLine(seq)
				if err != nil {
					return err
				}
				payload = appendExportedLine(payload[:0], &l, lastSeq)
				w.add(lineFrame, payload)
				lastSeq = seq
				seq, more = next()
			}
			return nil
		})
		if err != nil {
			return err
		}
		if err := w.send(); err != nil {
			return err
		}
	}
	return nil
}

// appendExportedLine appends the payload of a line's frame, given the line before it.
func appendExportedLine(dst []byte, l *Line, lastSeq uint64) []byte {
	dst = codec.AppendUint(dst, l.Seq-lastSeq)
	dst = codec.AppendUint(dst, l.Version)
	dst = codec.AppendLen(dst, int(l.Number))
	dst = append(dst, byte(l.Form), l.Input)
	return append(dst, l.Raw...)
}

func (x *Export) writeTable(w *frameWriter, t table, era int, keys keyRange) error {
	var payload []byte
	for keys.from != nil {
		err := x.View(func(r *Reader) (err error) {
			r.UseEra(era)
			keys, err = r.scanRange(t, keys, exportStepBytes, func(key, value []byte) (err error) {
				if t == commitTable && x.WithoutStamps {
					value, err = withoutStamp(r, value)
				}
				payload = append(payload[:0], byte(t))
				payload = codec.AppendBytes(payload, key)
				payload = append(payload, value...)
				w.add(entryFrame, payload)
				return err
			})
			return err
		})
		if err != nil {
			return err
		}
		if err := w.send(); err != nil {
			return err
		}
	}
	return nil
}

// withoutStamp takes the stamp out of an encoded commit, so that the same commands export to the same bytes.
func withoutStamp(r *Reader, value []byte) ([]byte, error) {
	c, err := decodeCommit(value)
	if err != nil {
		return nil, err
	}
	mattered, err := clockMattered(r, c)
	if err != nil {
		return nil, err
	}
	if !mattered {
		c.Now = instant.None
	}
	c.By = ""
	c.Reason = ""
	c.IsUndated = false
	return appendCommit(nil, c), nil
}

// clockMattered reports whether an event was ahead of a commit's clock. A fork then needs that clock.
func clockMattered(r *Reader, c *Commit) (bool, error) {
	if c.State.Highest > c.Now {
		return true, nil
	}
	if !slices.Contains(c.Outcomes, engine.Refused) {
		return false, nil
	}
	refusals, err := r.Refusals(c.FirstSeq(), c.State.NextSeq, len(c.Outcomes))
	return slices.ContainsFunc(refusals, func(r Refusal) bool { return r.Code == fault.Future }), err
}
