package coldstore

import (
	"bytes"
	"maps"
	"math/bits"
	"slices"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/store/kv"
)

// A segment's number is that of its zone times zoneSegments, plus its index in the zone.
const zoneSegments = 1 << 10

// zone is some segments and their file. A block has the index and the bytes of each of its segments.
type zone struct {
	file file
	// lastIndexes has the index of the last segment in each block.
	lastIndexes []uint16
	// live has a bit for each segment that has not been dropped.
	live [zoneSegments / 8]byte
	// stored counts the segments in the file, and alive those of them that are live.
	stored, alive int
}

func (z *zone) isLive(index uint64) bool { return z.live[index/8]&(1<<(index%8)) != 0 }

// zoneWriter fills a zone's file.
type zoneWriter struct {
	files *Files
	zone  *zone
	// open is the block that is not yet in the file, and lastIndex is that of its last segment.
	open      []byte
	lastIndex uint64
}

func (w *zoneWriter) add(index uint64, data []byte) {
	if len(w.open)+len(data) > blockBytes {
		w.closeBlock()
	}
	w.open = codec.AppendUint(w.open, index)
	w.open = codec.AppendBytes(w.open, data)
	w.lastIndex = index
	w.zone.live[index/8] |= 1 << (index % 8)
	w.zone.stored++
	w.zone.alive++
}

func (w *zoneWriter) closeBlock() {
	if len(w.open) > 0 {
		w.files.append(&w.zone.file, bytes.Clone(w.open))
		w.zone.lastIndexes = append(w.zone.lastIndexes, uint16(w.lastIndex))
		w.open = w.open[:0]
	}
}

// segments is the part of a State that has numbered segments.
type segments struct {
	in    *Files
	zones map[uint64]*zone
	// lastZone is the highest number that a zone has had. adding fills that zone, or is nil if it is closed.
	lastZone uint64
	adding   *zoneWriter
	// sparse are the numbers of the zones that tidy is to copy without their dropped segments.
	sparse []uint64
}

// AddSegment implements cold.Store.
func (s *segments) AddSegment(data []byte) uint64 {
	if s.adding == nil {
		s.lastZone++
		s.adding = &zoneWriter{files: s.in, zone: &zone{file: s.in.create()}}
		s.zones[s.lastZone] = s.adding.zone
	}
	index := uint64(s.adding.zone.stored)
	s.adding.add(index, data)
	if index == zoneSegments-1 {
		s.closeZone()
	}
	return s.lastZone*zoneSegments + index
}

func (s *segments) closeZone() {
	if s.adding != nil {
		s.adding.closeBlock()
		s.adding = nil
	}
}

// DropSegment implements cold.Store.
func (s *segments) DropSegment(number uint64) {
	z, index := s.zones[number/zoneSegments], number%zoneSegments
	z.live[index/8] &^= 1 << (index % 8)
	z.alive--
	if z.alive > 0 {
		return
	}
	if number/zoneSegments == s.lastZone {
		s.closeZone()
	}
	s.in.delete(z.file)
	delete(s.zones, number/zoneSegments)
}

// Segment implements cold.Store.
func (s *segments) Segment(number uint64) (data []byte, _ error) {
	z, wanted := s.zones[number/zoneSegments], number%zoneSegments
	if z == nil || !z.isLive(wanted) {
		return nil, asDamage(kv.Damaged("segment %d has been dropped", number))
	}
	block, _ := slices.BinarySearch(z.lastIndexes, uint16(wanted))
	if block == len(z.lastIndexes) && s.adding != nil {
		s.adding.closeBlock()
	}
	err := s.in.borrow(blockID{z.file.number, block}, func(payload []byte) error {
		for in := codec.NewDecoder(payload); in.More(); {
			index := in.Uint()
			if stored := in.Bytes(); index == wanted {
				data = bytes.Clone(stored)
				return nil
			}
		}
		return kv.Damaged("segment %d is missing", number)
	})
	return data, err
}

// flush closes the open zone. If a third of all stored segments are dropped ones, it also has tidy
// copy the zones of which that is true. Short of that, most such zones soon go whole.
func (s *segments) flush() {
	s.closeZone()
	s.sparse = s.sparse[:0]
	var stored, alive int
	for number, z := range s.zones {
		stored += z.stored
		alive += z.alive
		if 3*z.alive < 2*z.stored {
			s.sparse = append(s.sparse, number)
		}
	}
	if 3*alive >= 2*stored {
		s.sparse = nil
	}
	slices.Sort(s.sparse)
}

func (s *segments) tidy(budget int) (worked bool, _ error) {
	for ; budget > 0 && len(s.sparse) > 0; s.sparse = s.sparse[1:] {
		z := s.zones[s.sparse[0]]
		if z == nil {
			continue
		}
		worked = true
		budget -= z.file.blocks * blockBytes
		packed, err := s.pack(z)
		if err != nil {
			return true, err
		}
		s.in.delete(z.file)
		s.zones[s.sparse[0]] = packed
	}
	return worked, nil
}

// pack returns a copy of a zone that has only its live segments.
func (s *segments) pack(z *zone) (*zone, error) {
	out := zoneWriter{files: s.in, zone: &zone{file: s.in.create()}}
	for block := range z.file.blocks {
		payload, err := s.in.read(blockID{z.file.number, block})
		if err != nil {
			return nil, err
		}
		for in := codec.NewDecoder(payload); in.More(); {
			index := in.Uint() % zoneSegments
			if data := in.Bytes(); z.isLive(index) {
				out.add(index, data)
			}
		}
	}
	out.closeBlock()
	return out.zone, nil
}

func (s *segments) indexBytes() int64 {
	const zoneBytes = 400
	return int64(len(s.zones)) * zoneBytes
}

func (s *segments) appendManifest(dst []byte) []byte {
	dst = codec.AppendUint(dst, s.lastZone)
	dst = codec.AppendLen(dst, len(s.zones))
	for _, number := range slices.Sorted(maps.Keys(s.zones)) {
		z := s.zones[number]
		dst = codec.AppendUint(dst, number)
		dst = codec.AppendUint(dst, z.file.number)
		dst = codec.AppendLen(dst, z.stored)
		dst = codec.AppendBytes(dst, bytes.TrimRight(z.live[:], "\x00"))
		dst = codec.AppendLen(dst, len(z.lastIndexes))
		var before uint16
		for _, index := range z.lastIndexes {
			dst = codec.AppendUint(dst, uint64(index-before))
			before = index
		}
	}
	return dst
}

func (s *segments) loadManifest(in *codec.Decoder) {
	s.lastZone = in.Uint()
	for range in.Count() {
		number := in.Uint()
		z := &zone{file: file{number: in.Uint()}, stored: int(in.Uint())}
		copy(z.live[:], in.Bytes())
		for _, b := range z.live {
			z.alive += bits.OnesCount8(b)
		}
		z.lastIndexes = make([]uint16, in.Count())
		var index uint16
		for i := range z.lastIndexes {
			index += uint16(in.Uint())
			z.lastIndexes[i] = index
		}
		z.file.blocks = len(z.lastIndexes)
		s.zones[number] = z
	}
}
