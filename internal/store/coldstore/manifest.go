package coldstore

import (
	"bytes"
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/store/bloom"
	"github.com/errata-stream/errata/internal/store/kv"
	"github.com/errata-stream/errata/internal/store/record"
)

// manifestFile is the file whose only block is the manifest.
const manifestFile = 0

// Snapshot is a manifest on its way to the bucket, or the deletion of the one that is there. Its
// methods may be called from any goroutine.
type Snapshot struct {
	// After is the Batch.Through that must have been written before it.
	After uint64
	// state is nil for a deletion.
	header, state []byte
	// unpins are the files that earlier manifests may name, and this one does not.
	unpins []file
	stored atomic.Bool
}

// Snapshot returns what stores a manifest of a State as it is now, with a header of the caller's. If
// the State is nil, it returns what deletes the manifest, or nil if there is none.
func (f *Files) Snapshot(s *State, header []byte) *Snapshot {
	f.Collect()
	if s == nil && f.pinnedBelow == 0 {
		return nil
	}
	snapshot := &Snapshot{header: header}
	if s != nil {
		s.Flush()
		snapshot.state = s.appendManifest(nil)
		f.pinnedBelow = f.nextNumber
	}
	snapshot.After = f.queue.added
	snapshot.unpins = f.pinned
	f.pinned = nil
	f.snapshots = append(f.snapshots, snapshot)
	return snapshot
}

// Write stores the manifest in a write transaction. digest identifies the checkpoint that it goes with.
func (s *Snapshot) Write(bucket kv.Bucket, digest uint64) error {
	id := blockID{file: manifestFile}
	if s.state == nil {
		return bucket.Delete(id.key())
	}
	payload := codec.AppendUint(nil, digest)
	payload = codec.AppendBytes(payload, s.header)
	return putBlock(bucket, id, append(payload, s.state...), record.S2)
}

// Stored says that the transaction has committed.
func (s *Snapshot) Stored() { s.stored.Store(true) }

// Manifest is what a Snapshot stored.
type Manifest struct {
	Digest uint64
	Header []byte
	state  []byte
}

// ReadManifest returns the bucket's manifest, or nil.
func ReadManifest(view View) (m *Manifest, _ error) {
	err := view(func(bucket kv.Bucket) error {
		payload, err := borrowBlock(bucket, blockID{file: manifestFile})
		if payload == nil || err != nil {
			return err
		}
		in := codec.NewDecoder(bytes.Clone(payload))
		m = &Manifest{Digest: in.Uint(), Header: in.Bytes(), state: in.Rest()}
		return in.Err()
	})
	return m, asDamage(err)
}

// Open returns the files of a bucket, and the State of its manifest. All other files are garbage. If m
// is nil so is the State, and a manifest that the bucket has is to be deleted with its files.
func Open(view View, seed bloom.Seed, m *Manifest) (_ *Files, s *State, _ error) {
	f := New(view, seed)
	var hasManifest bool
	err := view(func(bucket kv.Bucket) error {
		last, _, lastErr := bucket.Cursor().Last()
		if len(last) == codec.PairKeyBytes {
			f.nextNumber = max(f.nextNumber, codec.KeyUint(last)+1)
		}
		stored, err := bucket.Get(blockID{file: manifestFile}.key())
		hasManifest = stored != nil
		return cmp.Or(lastErr, err)
	})
	if err != nil {
		return nil, nil, err
	}
	var named []uint64
	switch {
	case m != nil:
		s = f.NewState()
		if err := s.loadManifest(codec.NewDecoder(m.state)); err != nil {
			return nil, nil, asDamage(err)
		}
		for _, own := range s.files() {
			named = append(named, own.number)
			f.nextNumber = max(f.nextNumber, own.number+1)
		}
		slices.Sort(named)
		f.pinnedBelow = f.nextNumber
	case hasManifest:
		f.queue.delete(numbers{manifestFile, f.nextNumber})
		return f, nil, nil
	}
	from := uint64(manifestFile + 1)
	for _, number := range append(named, f.nextNumber) {
		if from < number {
			f.Garbage.add(numbers{from, number})
		}
		from = number + 1
	}
	return f, s, nil
}

func appendFile(dst []byte, f file) []byte {
	dst = codec.AppendUint(dst, f.number)
	return codec.AppendLen(dst, f.blocks)
}

func decodeFile(in *codec.Decoder) file { return file{number: in.Uint(), blocks: int(in.Uint())} }
