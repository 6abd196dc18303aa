package store

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"io"
	"strings"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/rules"
)

// Limits on an import.
const (
	maxFrameBytes    = 1 << 30
	maxEntryKeyBytes = 16 << 10
	importStepBytes  = 8 << 20 // in one transaction
	maxImportedSeq   = 1 << 40 // so that a set of them has a bounded size
)

// Import reads an export.
type Import struct {
	Spec  []byte
	Rules rules.History // nil in an export of format 1

	in      *bufio.Reader
	digest  hash.Hash
	kind    byte // of the frame that was read last
	payload bytes.Buffer
	now     int64

	lastKeys [tableCount][]byte
	lines    []event.Line // in a row, of one version, and not yet stored
	version  uint64
	lastSeq  uint64
}

// BadExport returns the error for a stream that is not a whole export.
func BadExport(why string) error {
	return fault.New(fault.InvalidRequest, "the body is not a whole export, and nothing was imported: %s", why)
}

// BeginImport reads as far as the spec and the rules. now stands in for the clock of commits that have none.
func BeginImport(in io.Reader, now int64) (*Import, error) {
	x := &Import{in: bufio.NewReaderSize(in, 64<<10), digest: sha256.New(), now: now}
	first, err := x.in.ReadSlice('\n')
	format, ours := strings.CutPrefix(string(first), exportMagic)
	if _, refused := errors.AsType[*fault.Error](err); refused {
		return nil, err
	} else if !ours || err != nil {
		return nil, BadExport("it does not start as one does; take it from GET /export, and send it with curl --data-binary or -T")
	} else if format != "1\n" && format != "2\n" {
		return nil, fault.New(fault.InvalidRequest, "the export has format %s, and this server reads formats up to %d: %v",
			fault.Quote(strings.TrimSpace(format)), exportFormat, ErrNewerFormat)
	}
	x.digest.Write(first)
	if err := x.next(); err != nil {
		return nil, err
	} else if x.kind != specFrame {
		return nil, BadExport("it has no spec")
	}
	x.Spec = bytes.Clone(x.payload.Bytes())
	if format == "1\n" {
		return x, nil
	}
	return x, x.readRules()
}

func (x *Import) readRules() (err error) {
	if err := x.next(); err != nil {
		return err
	}
	if x.kind != rulesFrame {
		return BadExport("it has no rules")
	}
	x.Rules, err = decodeRules(bytes.Clone(x.payload.Bytes()))
	switch {
	case errors.Is(err, ErrNewerFormat):
		return fault.New(fault.InvalidRequest, "%v", err)
	case err != nil:
		return BadExport("its rules are malformed")
	}
	return nil
}

// next reads a frame. It takes memory only as the bytes arrive.
func (x *Import) next() (err error) {
	var size uint64
	if x.kind, err = x.in.ReadByte(); err == nil {
		size, err = binary.ReadUvarint(x.in)
	}
	if x.payload.Reset(); err == nil && size > maxFrameBytes {
		return BadExport("a part of it has an impossible size")
	} else if err == nil {
		_, err = io.CopyN(&x.payload, x.in, int64(size))
	}
	if _, refused := errors.AsType[*fault.Error](err); refused {
		return err
	} else if err != nil {
		return BadExport("it ends early (" + err.Error() + ")")
	}
	if x.kind != endFrame {
		x.digest.Write(appendUint([]byte{x.kind}, size))
		x.digest.Write(x.payload.Bytes())
	}
	return nil
}

// Fill stores the rest in a new store, but for the ID index and the checkpoints. The
// contents are sound only if it returns nil.
func (x *Import) Fill(s *Store) error {
	if err := x.next(); err != nil {
		return err
	}
	d := decoder{rest: x.payload.Bytes()}
	if x.kind != baseFrame || d.state().NextSeq > maxImportedSeq {
		return BadExport("it has no base")
	}
	base, err := decodeCheckpoint(x.payload.Bytes())
	if err != nil {
		return BadExport("its base is malformed")
	} else if err := s.Update(func(u *Update) { u.PutBase(base) }); err != nil {
		return err
	}
	for x.kind != endFrame {
		if err := s.Update(func(u *Update) { u.addStep(x.step) }); err != nil {
			return err
		}
	}
	if !bytes.Equal(x.payload.Bytes(), x.digest.Sum(nil)) {
		return BadExport("it fails its checksum")
	} else if _, err := x.in.ReadByte(); !errors.Is(err, io.EOF) {
		return BadExport("more follows its end")
	}
	return nil
}

func (x *Import) step(w *writeTx) (err error) {
	for size := 0; size < importStepBytes && x.kind != endFrame && err == nil; size += 64 + x.payload.Len() {
		if err = x.next(); err != nil {
			return err
		}
		switch d := (decoder{rest: x.payload.Bytes()}); x.kind {
		case lineFrame:
			err = x.addLine(w, &d)
		case entryFrame:
			err = x.addEntry(w, &d)
		case endFrame:
		default:
			err = BadExport("a part of it is of no known kind")
		}
	}
	if err != nil {
		return err
	}
	return x.storeLines(w)
}

func (x *Import) addLine(w *writeTx, d *decoder) error {
	step, version := d.uint(), d.uint()
	l := event.Line{Number: int32(d.uint()), Form: event.Form(d.uint()), Input: uint8(d.uint())}
	if l.Raw = bytes.Clone(d.rest); d.bad || step == 0 && x.version != 0 || step > maxImportedSeq || version == 0 || l.Form > event.Captured {
		return BadExport("a line of it is malformed")
	} else if step != 1 || version != x.version {
		if err := x.storeLines(w); err != nil {
			return err
		}
	}
	x.lines, x.version, x.lastSeq = append(x.lines, l), version, x.lastSeq+step
	return nil
}

func (x *Import) storeLines(w *writeTx) error {
	lines := x.lines
	x.lines = lines[:0]
	return w.appendLines(x.lastSeq+1-uint64(len(lines)), x.version, PackLines(lines), w.addPacked)
}

func (x *Import) addEntry(w *writeTx, d *decoder) error {
	t, key := table(min(d.uint(), uint64(tableCount))), d.bytes()
	if d.bad || t == tableCount || t == lineTable || !soundKey(t, key) || bytes.Compare(key, x.lastKeys[t]) <= 0 {
		return BadExport("an entry of it is malformed, or out of order")
	} else if x.lastKeys[t] = append(x.lastKeys[t][:0], key...); t != commitTable {
		return w.add(t, key, d.rest)
	}
	c, err := decodeCommit(d.rest)
	if err != nil || c.State.Version != keyUint(key) || c.State.NextSeq > maxImportedSeq || len(c.IdempotencyKey) > maxEntryKeyBytes {
		return BadExport("a commit of it is malformed")
	} else if c.Now == instant.None {
		c.Now = max(x.now, c.State.Highest)
	}
	return w.appendRecord(c)
}

func soundKey(t table, key []byte) bool {
	if len(key) < 8 || len(key) > maxEntryKeyBytes || key[0] >= endKey[0] {
		return false
	}
	return indexBuckets[t] == "" || len(key) == spanKeyBytes || len(key) > spanKeyBytes && key[len(key)-1] == 0
}
