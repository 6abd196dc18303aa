package store

import (
	"crypto/sha256"
	"hash"
	"io"
	"iter"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/seqset"
)

// An export is a job's entries, and not its blocks, index or checkpoints, which depend
// on how its writes happened to be grouped. docs/storage.md describes it.

const (
	exportMagic  = "errata export "
	exportFormat = 2
	// exportStepBytes is about how much is read in one transaction, and then sent.
	exportStepBytes = 1 << 20
)

// The kinds of frame in an export, in their order.
const (
	specFrame  = 's'
	rulesFrame = 'r' // not in format 1
	baseFrame  = 'b'
	lineFrame  = 'l'
	entryFrame = 'e'
	endFrame   = 'z'
)

// Export is a job's history, from a base on.
type Export struct {
	Spec  []byte
	Rules rules.History
	Base  *Checkpoint
	Stretch
	// View runs read in a read transaction of the job's store.
	View func(read func(*Reader) error) error

	digest        hash.Hash
	text, scratch []byte
}

func (x *Export) frame(kind byte, payload []byte) {
	x.text = appendBytes(append(x.text, kind), payload)
}

// send writes what has been gathered. No transaction is open meanwhile.
func (x *Export) send(w io.Writer) error {
	x.digest.Write(x.text)
	_, err := w.Write(x.text)
	x.text = x.text[:0]
	return err
}

// Write writes the export.
func (x *Export) Write(w io.Writer) error {
	x.digest, x.text = sha256.New(), append([]byte(exportMagic), '0'+exportFormat, '\n')
	x.frame(specFrame, x.Spec)
	x.frame(rulesFrame, appendRules(nil, x.Rules))
	x.frame(baseFrame, x.Base.encode())
	if err := x.writeLines(w); err != nil {
		return err
	}
	for _, t := range append([]table{commitTable, refusedTable}, effectTables...) {
		if err := x.writeTable(w, t); err != nil {
			return err
		}
	}
	x.digest.Write(x.text)
	x.frame(endFrame, x.digest.Sum(nil))
	_, err := w.Write(x.text)
	return err
}

// seqs yields the lines that the base needs, and all after it.
func (x *Export) seqs(yield func(uint64) bool) {
	var needed seqset.Set
	needed.AddAll(x.Base.Active.From(0))
	for _, p := range x.Base.Held {
		if needed.Add(p.Left.Seq); p.Right != engine.Unmatched {
			needed.Add(p.Right.Seq)
		}
	}
	for seq := range needed.From(0) {
		if !yield(seq) {
			return
		}
	}
	for seq := x.From.NextSeq; seq < x.To.NextSeq && yield(seq); seq++ {
	}
}

func (x *Export) writeLines(w io.Writer) error {
	next, stop := iter.Pull(iter.Seq[uint64](x.seqs))
	defer stop()
	var last uint64
	for seq, more := next(); more; {
		err := x.View(func(r *Reader) error {
			for ; more && len(x.text) < exportStepBytes; seq, more = next() {
				l, err := r.Line(seq)
				if err != nil {
					return err
				}
				x.scratch = appendLen(appendUint(appendUint(x.scratch[:0], seq-last), l.Version), int(l.Number))
				x.scratch, last = append(append(x.scratch, byte(l.Form), l.Input), l.Raw...), seq
				x.frame(lineFrame, x.scratch)
			}
			return nil
		})
		if err != nil {
			return err
		} else if err := x.send(w); err != nil {
			return err
		}
	}
	return nil
}

func (x *Export) writeTable(w io.Writer, t table) error {
	for keys := x.keys(t); keys.from != nil; {
		err := x.View(func(r *Reader) (err error) {
			keys, err = r.scanRange(t, keys, exportStepBytes, func(key, value []byte) (err error) {
				if t == commitTable {
					value, err = r.withoutClock(value)
				}
				x.scratch = append(appendBytes(append(x.scratch[:0], byte(t)), key), value...)
				x.frame(entryFrame, x.scratch)
				return err
			})
			return err
		})
		if err != nil {
			return err
		} else if err := x.send(w); err != nil {
			return err
		}
	}
	return nil
}

// withoutClock takes the time of its arrival out of a commit that it made no difference
// to, so that the same commands export to the same bytes.
func (r *Reader) withoutClock(value []byte) ([]byte, error) {
	c, err := decodeCommit(value)
	if err != nil || c.State.Highest > c.Now {
		return value, err
	}
	if slices.Contains(c.Outcomes, engine.Refused) {
		refusals, err := r.Refusals(c.FirstSeq(), c.State.NextSeq, len(c.Outcomes))
		if err != nil || slices.ContainsFunc(refusals, func(r Refusal) bool { return r.Code == fault.Future }) {
			return value, err
		}
	}
	c.Now = instant.None
	return appendCommit(nil, c), nil
}
