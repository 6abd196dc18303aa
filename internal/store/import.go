package store

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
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
	// Sinks is nil in an export without sinks.
	Sinks *SinkPlaces

	frames frameReader
	// now stands in for the clock of a commit that has none.
	now int64
	// lastKeys is the key of each table's last entry.
	lastKeys [tableCount][]byte

	// era is that of the next entries.
	era int
	// lines are read and not yet stored. last is the line that was read last, if it has a version.
	lines []Line
	last  Line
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
	if err := x.readRules(); err != nil {
		return nil, err
	}
	return x, x.readSinks()
}

// isNext reports whether the next frame is of a kind.
func (x *Import) isNext(kind byte) bool {
	next, _ := x.frames.in.Peek(1) // After an error, reading the frame fails too.
	return len(next) == 1 && next[0] == kind
}

func (x *Import) readSinks() error {
	if !x.isNext(sinksFrame) {
		return nil
	}
	payload, err := x.frames.expect(sinksFrame, "sinks")
	if err != nil {
		return err
	}
	d := codec.NewDecoder(payload)
	x.Sinks = &SinkPlaces{Incarnation: d.Text()}
	x.Sinks.Cursors, err = decodeCursors(d)
	if _, notHex := hex.DecodeString(x.Sinks.Incarnation); err != nil || notHex != nil {
		return BadExport("the places of its sinks are malformed")
	}
	return nil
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

// readCheckpoint reads the next frame as a checkpoint.
func (x *Import) readCheckpoint(kind byte, what string) (*Checkpoint, error) {
	payload, err := x.frames.expect(kind, what)
	if err != nil {
		return nil, err
	}
	if decodeState(codec.NewDecoder(payload)).NextSeq > maxImportedSeq {
		return nil, BadExport("it has no " + what)
	}
	c, err := decodeCheckpoint(payload)
	if err != nil {
		return nil, BadExport("its " + what + " is malformed")
	}
	return c, nil
}

func (x *Import) readLineage() (Lineage, error) {
	if !x.isNext(lineageFrame) {
		return Lineage{}, nil
	}
	payload, err := x.frames.expect(lineageFrame, "lineage")
	if err != nil {
		return Lineage{}, err
	}
	lineage, err := decodeLineage(payload)
	if err != nil {
		return Lineage{}, BadExport("its list of migrations is malformed")
	}
	return lineage, nil
}

// storeStarts reads and stores the lineage, the base and the starts of the later eras.
func (x *Import) storeStarts(s *Store) error {
	lineage, err := x.readLineage()
	if err != nil {
		return err
	}
	base, err := x.readCheckpoint(baseFrame, "base")
	if err != nil {
		return err
	}
	var starts []*Checkpoint
	for _, m := range lineage.Migrations[lineage.EraOf(base.State.Version):] {
		start, err := x.readCheckpoint(startFrame, "start of a migration")
		if err != nil {
			return err
		}
		if start.State.Version != m.Version {
			return BadExport("its list of migrations is malformed")
		}
		starts = append(starts, start)
	}
	return s.Update(func(u *Update) {
		if lineage.Generation() > 0 {
			u.PutLineage(lineage)
		}
		if x.Sinks != nil {
			u.PutCursors(x.Sinks.Cursors)
			u.addAction(func(w *writeTx) error { return putMeta(w.tx, sinksKey, []byte(x.Sinks.Incarnation)) })
		}
		u.PutBase(base)
		for _, start := range starts {
			u.PutStart(start)
		}
	})
}

// Fill stores the rest of the export in a new store. The caller then builds the ID index and the
// checkpoints. The contents are sound only if it returns nil.
func (x *Import) Fill(s *Store) error {
	if err := x.storeStarts(s); err != nil {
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
	if err := w.tables.useEra(x.era); err != nil {
		return err
	}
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
	lines := x.lines
	x.lines = nil
	return w.encoder.encodeStoredLines(lines)
}

func (x *Import) storeFrame(w *writeTx) error {
	d := codec.NewDecoder(x.frames.payload.Bytes())
	switch x.frames.kind {
	case lineFrame:
		return x.addLine(d)
	case entryFrame:
		return x.addEntry(w, d)
	case eraFrame:
		return x.beginEra(w, d.Uint())
	case endFrame:
		return nil
	}
	return BadExport("a part of it is of no known kind")
}

func (x *Import) beginEra(w *writeTx, era uint64) error {
	if era <= uint64(x.era) || era > uint64(w.store.Lineage.Era()) {
		return BadExport("its migrations are out of order")
	}
	x.era = int(era)
	for _, t := range eraTables {
		x.lastKeys[t] = nil
	}
	return w.tables.useEra(x.era)
}

func (x *Import) addLine(d *codec.Decoder) error {
	step := d.Uint()
	l := Line{Seq: x.last.Seq + step, Version: d.Uint()}
	l.Stored = event.Stored{Number: int32(d.Uint()), Form: event.Form(d.Uint()), Input: uint8(d.Uint()), Raw: bytes.Clone(d.Rest())}
	repeatsSeq := step == 0 && x.last.Version != 0 // Only the first line may have a step of 0.
	if d.Failed() || repeatsSeq || step > maxImportedSeq || l.Version == 0 || l.Form > event.Captured {
		return BadExport("a line of it is malformed")
	}
	x.lines = append(x.lines, l)
	x.last = l
	return nil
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
