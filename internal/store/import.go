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

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/store/record"
)

// Limits on an import.
const (
	maxFrameBytes    = 1 << 30
	maxEntryKeyBytes = 16 << 10
	// importStepBytes is about how much is stored in one transaction. Each frame counts for
	// frameOverheadBytes more than its payload, so that many tiny ones end a transaction too.
	importStepBytes    = 8 << 20
	frameOverheadBytes = 64
	// maxImportedSeq bounds the memory that a set of sequence numbers can take.
	maxImportedSeq = 1 << 40
)

// BadExport returns the error for a stream that is not a whole export.
func BadExport(why string) error {
	return fault.New(fault.InvalidRequest, "the body is not a whole export, and nothing was imported: %s", why)
}

// isRefusal reports whether a failure to read the stream is already worded for the client, as that
// of a body over its limit is.
func isRefusal(err error) bool {
	_, worded := errors.AsType[*fault.Error](err)
	return worded
}

// frameReader reads the frames of an export.
type frameReader struct {
	in *bufio.Reader
	// digest covers all that has been read, but for the end frame.
	digest hash.Hash

	// kind and payload are those of the frame that was read last.
	kind    byte
	payload bytes.Buffer
}

// next reads a frame. It takes memory only as the bytes arrive.
func (r *frameReader) next() (err error) {
	r.kind, err = r.in.ReadByte()
	if err != nil {
		return endsEarly(err)
	}
	size, err := binary.ReadUvarint(r.in)
	if err != nil {
		return endsEarly(err)
	}
	if size > maxFrameBytes {
		return BadExport("a part of it has an impossible size")
	}
	r.payload.Reset()
	if _, err := io.CopyN(&r.payload, r.in, int64(size)); err != nil {
		return endsEarly(err)
	}
	if r.kind != endFrame {
		r.digest.Write(codec.AppendUint([]byte{r.kind}, size))
		r.digest.Write(r.payload.Bytes())
	}
	return nil
}

func endsEarly(err error) error {
	if isRefusal(err) {
		return err
	}
	return BadExport("it ends early (" + err.Error() + ")")
}

// expect returns a copy of the next frame's payload, which must be of a kind. what names that kind.
func (r *frameReader) expect(kind byte, what string) ([]byte, error) {
	if err := r.next(); err != nil {
		return nil, err
	}
	if r.kind != kind {
		return nil, BadExport("it has no " + what)
	}
	return bytes.Clone(r.payload.Bytes()), nil
}

// checkEnd follows the reading of the end frame.
func (r *frameReader) checkEnd() error {
	if !bytes.Equal(r.payload.Bytes(), r.digest.Sum(nil)) {
		return BadExport("it fails its checksum")
	}
	if _, err := r.in.ReadByte(); !errors.Is(err, io.EOF) {
		return BadExport("more follows its end")
	}
	return nil
}

// Import reads an export into a new store.
type Import struct {
	Spec []byte
	// Rules is nil in an export of format 1.
	Rules rules.History

	frames frameReader
	// now stands in for the clock of a commit that has none.
	now int64
	// lastKeys is the key of each table's last entry.
	lastKeys [tableCount][]byte

	// lines are read and not yet stored. They are consecutive, are of one version and end at lastSeq.
	lines   []event.Line
	version uint64
	lastSeq uint64
}

// BeginImport reads as far as the spec and the rules. now stands in for the clock of commits that have none.
func BeginImport(in io.Reader, now int64) (*Import, error) {
	x := &Import{frames: frameReader{in: bufio.NewReaderSize(in, 64<<10), digest: sha256.New()}, now: now}
	first, err := x.frames.in.ReadSlice('\n')
	if isRefusal(err) {
		return nil, err
	}
	format, isExport := strings.CutPrefix(string(first), exportMagic)
	if !isExport || err != nil {
		return nil, BadExport("it does not start as one does; take it from GET /export, and send it with curl --data-binary or -T")
	}
	if format != "1\n" && format != "2\n" {
		return nil, fault.New(fault.InvalidRequest, "the export has format %s, and this server reads formats up to %d: %v",
			fault.Quote(strings.TrimSpace(format)), exportFormat, ErrNewerFormat)
	}
	x.frames.digest.Write(first)
	x.Spec, err = x.frames.expect(specFrame, "spec")
	if err != nil {
		return nil, err
	}
	if format == "1\n" {
		return x, nil
	}
	return x, x.readRules()
}

func (x *Import) readRules() error {
	payload, err := x.frames.expect(rulesFrame, "rules")
	if err != nil {
		return err
	}
	x.Rules, err = decodeRules(payload)
	switch {
	case errors.Is(err, ErrNewerFormat):
		return fault.New(fault.InvalidRequest, "%v", err)
	case err != nil:
		return BadExport("its rules are malformed")
	}
	return nil
}

func (x *Import) readBase() (*Checkpoint, error) {
	payload, err := x.frames.expect(baseFrame, "base")
	if err != nil {
		return nil, err
	}
	if decodeState(codec.NewDecoder(payload)).NextSeq > maxImportedSeq {
		return nil, BadExport("it has no base")
	}
	base, err := decodeCheckpoint(payload)
	if err != nil {
		return nil, BadExport("its base is malformed")
	}
	return base, nil
}

// Fill stores the rest of the export in a new store. The caller then builds the ID index and the
// checkpoints. The contents are sound only if it returns nil.
func (x *Import) Fill(s *Store) error {
	base, err := x.readBase()
	if err != nil {
		return err
	}
	if err := s.Update(func(u *Update) { u.PutBase(base) }); err != nil {
		return err
	}
	for x.frames.kind != endFrame {
		if err := s.Update(func(u *Update) { u.addAction(x.storeSome) }); err != nil {
			return err
		}
	}
	return x.frames.checkEnd()
}

// storeSome reads and stores one transaction's share of frames.
func (x *Import) storeSome(w *writeTx) error {
	size := 0
	for size < importStepBytes && x.frames.kind != endFrame {
		if err := x.frames.next(); err != nil {
			return err
		}
		if err := x.storeFrame(w); err != nil {
			return err
		}
		size += frameOverheadBytes + x.frames.payload.Len()
	}
	return x.storeLines(w)
}

func (x *Import) storeFrame(w *writeTx) error {
	d := codec.NewDecoder(x.frames.payload.Bytes())
	switch x.frames.kind {
	case lineFrame:
		return x.addLine(w, d)
	case entryFrame:
		return x.addEntry(w, d)
	case endFrame:
		return nil
	}
	return BadExport("a part of it is of no known kind")
}

func (x *Import) addLine(w *writeTx, d *codec.Decoder) error {
	step := d.Uint()
	version := d.Uint()
	l := event.Line{Number: int32(d.Uint()), Form: event.Form(d.Uint()), Input: uint8(d.Uint())}
	l.Raw = bytes.Clone(d.Rest())
	repeatsSeq := step == 0 && x.version != 0 // Only the first line may have a step of 0.
	if d.Failed() || repeatsSeq || step > maxImportedSeq || version == 0 || l.Form > event.Captured {
		return BadExport("a line of it is malformed")
	}
	if step != 1 || version != x.version {
		if err := x.storeLines(w); err != nil {
			return err
		}
	}
	x.lines = append(x.lines, l)
	x.version = version
	x.lastSeq += step
	return nil
}

func (x *Import) storeLines(w *writeTx) error {
	firstSeq := x.lastSeq + 1 - uint64(len(x.lines))
	chunks := PackLines(x.lines)
	x.lines = x.lines[:0]
	return w.encoder.encodeLines(firstSeq, x.version, chunks)
}

func (x *Import) addEntry(w *writeTx, d *codec.Decoder) error {
	t := table(min(d.Uint(), uint64(tableCount)))
	key := d.Bytes()
	if d.Failed() || !isImportableKey(t, key) || bytes.Compare(key, x.lastKeys[t]) <= 0 {
		return BadExport("an entry of it is malformed, or out of order")
	}
	x.lastKeys[t] = append(x.lastKeys[t][:0], key...)
	if t == commitTable {
		return x.addCommit(w, codec.KeyUint(key), d.Rest())
	}
	return w.tables.add(t, key, d.Rest())
}

func (x *Import) addCommit(w *writeTx, version uint64, value []byte) error {
	c, err := decodeCommit(value)
	if errors.Is(err, ErrNewerFormat) {
		return BadExport("a commit of it is malformed, or is of a newer server")
	}
	if err != nil || c.State.Version != version || c.State.NextSeq > maxImportedSeq || len(c.IdempotencyKey) > maxEntryKeyBytes {
		return BadExport("a commit of it is malformed")
	}
	if c.Now == instant.None {
		c.Now = max(x.now, c.State.Highest)
		c.IsUndated = true
	}
	// An import has no writer beside it, so the key may be noted from within the transaction.
	w.update.keys.added += w.store.noteKey(c)
	return w.encoder.encodeCommit(c)
}

// isImportableKey reports whether a key has the shape that the readers of a table rely on.
func isImportableKey(t table, key []byte) bool {
	if !record.IsValidKey(key) || len(key) > maxEntryKeyBytes {
		return false
	}
	switch t {
	case commitTable, refusedTable:
		return len(key) == codec.UintKeyBytes
	case changeTable:
		return len(key) == codec.PairKeyBytes || len(key) == codec.PairKeyBytes+1
	case causeTable:
		return len(key) == codec.PairKeyBytes
	case memberTable:
		return len(key) >= spanKeyBytes+groupSuffixBytes
	case rowTable, pairingTable:
		return len(key) == spanKeyBytes || len(key) > spanKeyBytes && key[len(key)-1] == 0
	}
	return false // Lines have frames of their own.
}
