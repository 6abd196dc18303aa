// Package seqset implements sets of a journal's sequence numbers, as bitmaps.
package seqset

import (
	"encoding/binary"
	"iter"
	"math/bits"
)

// Set is a set of sequence numbers, at a bit each. The zero value is empty.
type Set struct {
	// pages has nil for a page in which no number is set.
	pages []*Page
	// made counts the pages that are not nil.
	made int
}

// PageSeqs is how many numbers one page covers. The file format depends on it.
const PageSeqs = 1 << 15

// Page is the bitmap of PageSeqs numbers. The lowest number is in the lowest bit of its first byte.
type Page [PageSeqs / 8]byte

// Page returns a page to change, and makes it if need be.
func (s *Set) Page(i uint64) *Page {
	if missing := int(i+1) - len(s.pages); missing > 0 {
		s.pages = append(s.pages, make([]*Page, missing)...)
	}
	if s.pages[i] == nil {
		s.pages[i] = new(Page)
		s.made++
	}
	return s.pages[i]
}

// Add adds one number.
func (s *Set) Add(seq uint64) { s.Page(seq / PageSeqs)[seq%PageSeqs/8] |= 1 << (seq % 8) }

// AddAll adds numbers in any order.
func (s *Set) AddAll(seqs iter.Seq[uint64]) {
	for seq := range seqs {
		s.Add(seq)
	}
}

// AddCommon adds the numbers that two sets both have.
func (s *Set) AddCommon(a, b *Set) {
	for i, page := range a.Pages() {
		if i >= len(b.pages) || b.pages[i] == nil {
			continue
		}
		for at, own := range page {
			if common := own & b.pages[i][at]; common != 0 {
				s.Page(uint64(i))[at] |= common
			}
		}
	}
}

// Has reports whether a number is in the set.
func (s *Set) Has(seq uint64) bool {
	i := seq / PageSeqs
	return i < uint64(len(s.pages)) && s.pages[i] != nil && s.pages[i][seq%PageSeqs/8]&(1<<(seq%8)) != 0
}

// From yields the numbers that are at least from, in rising order.
func (s *Set) From(from uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for base := from &^ 63; base/PageSeqs < uint64(len(s.pages)); base += 64 {
			page := s.pages[base/PageSeqs]
			if page == nil {
				base |= PageSeqs - 64 // This skips to the page's last word.
				continue
			}
			for word := binary.LittleEndian.Uint64(page[base%PageSeqs/8:]); word != 0; word &= word - 1 {
				if seq := base + uint64(bits.TrailingZeros64(word)); seq >= from && !yield(seq) {
					return
				}
			}
		}
	}
}

// HasIn reports whether any number from first through last is in the set.
func (s *Set) HasIn(first, last uint64) bool {
	for seq := range s.From(first) {
		return seq <= last
	}
	return false
}

// CountIn returns how many numbers of the set are at least from and below end.
func (s *Set) CountIn(from, end uint64) (count uint64) {
	for base := from &^ 63; base < min(end, uint64(len(s.pages))*PageSeqs); base += 64 {
		page := s.pages[base/PageSeqs]
		if page == nil {
			base |= PageSeqs - 64 // This skips to the page's last word.
			continue
		}
		word := binary.LittleEndian.Uint64(page[base%PageSeqs/8:])
		word &= 1<<min(end-base, 64) - 1
		word >>= from - min(from, base)
		count += uint64(bits.OnesCount64(word))
	}
	return count
}

// Bytes returns the memory of the set.
func (s *Set) Bytes() int64 { return int64(8*cap(s.pages) + s.made*len(Page{})) }

// Remove takes out a number that is in the set.
func (s *Set) Remove(seq uint64) { s.pages[seq/PageSeqs][seq%PageSeqs/8] &^= 1 << (seq % 8) }

// Clone returns a copy. It also frees the empty pages of the original, and the copy has none.
func (s *Set) Clone() Set {
	pages := make([]*Page, len(s.pages))
	for i, page := range s.Pages() {
		if *page == (Page{}) {
			s.pages[i] = nil
			s.made--
		} else {
			pages[i] = new(*page)
		}
	}
	return Set{pages: pages, made: s.made}
}

// Pages yields the pages that exist, with their indexes.
func (s *Set) Pages() iter.Seq2[int, *Page] {
	return func(yield func(int, *Page) bool) {
		for i, page := range s.pages {
			if page != nil && !yield(i, page) {
				return
			}
		}
	}
}
