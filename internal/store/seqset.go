package store

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
)

// SeqSet is a set of sequence numbers, at a bit each. The zero value is empty.
type SeqSet struct {
	pages []*seqPage // nil where none is set
}

const pageSeqs = 1 << 15

type seqPage [pageSeqs / 8]byte

func (s *SeqSet) page(i uint64) *seqPage {
	if missing := int(i+1) - len(s.pages); missing > 0 {
		s.pages = append(s.pages, make([]*seqPage, missing)...)
	}
	if s.pages[i] == nil {
		s.pages[i] = new(seqPage)
	}
	return s.pages[i]
}

// Add adds one number.
func (s *SeqSet) Add(seq uint64) { s.page(seq / pageSeqs)[seq%pageSeqs/8] |= 1 << (seq % 8) }

// AddAll adds numbers in any order.
func (s *SeqSet) AddAll(seqs iter.Seq[uint64]) {
	for seq := range seqs {
		s.Add(seq)
	}
}

func (s *SeqSet) has(seq uint64) bool {
	i := seq / pageSeqs
	return i < uint64(len(s.pages)) && s.pages[i] != nil && s.pages[i][seq%pageSeqs/8]&(1<<(seq%8)) != 0
}

// From yields the numbers from one on, in rising order.
func (s *SeqSet) From(from uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for base := from &^ 63; base/pageSeqs < uint64(len(s.pages)); base += 64 {
			page := s.pages[base/pageSeqs]
			if page == nil {
				base |= pageSeqs - 64
				continue
			}
			for word := binary.LittleEndian.Uint64(page[base%pageSeqs/8:]); word != 0; word &= word - 1 {
				if seq := base + uint64(bits.TrailingZeros64(word)); seq >= from && !yield(seq) {
					return
				}
			}
		}
	}
}

func (s *SeqSet) hasIn(first, last uint64) bool {
	for seq := range s.From(first) {
		return seq <= last
	}
	return false
}

func appendSeqSet(dst []byte, s *SeqSet) []byte {
	for i, page := range s.pages {
		if page != nil {
			dst = appendBytes(appendLen(dst, i), bytes.TrimRight(page[:], "\x00"))
		}
	}
	return dst
}

// seqSet reads to the end, a set of numbers below a bound.
func (d *decoder) seqSet(bound uint64) (s SeqSet) {
	for d.more() {
		if i := d.uint(); i <= bound/pageSeqs {
			copy(s.page(i)[:], d.bytes())
		} else {
			d.fail()
		}
	}
	return s
}
