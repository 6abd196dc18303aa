package main

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
)

// The numbers in this file are from the public description of the Nexmark benchmark, as Apache Beam and
// github.com/nexmark/nexmark run it.

const (
	// Each round of events is one new person, some new auctions and then bids.
	roundEvents, roundAuctions = 50, 3
	auctionEventsPerMs         = 10
	firstID                    = 1000

	// A bid is for one of the latest auctions, and a seller or a bidder is one of the latest persons. Either
	// may be one of the next few, which do not exist yet.
	openAuctions, activePersons, idsAhead = 100, 1000, 10
	// One in each hotGroup is hot. All but one in so many bids or auctions go to the latest that is.
	hotGroup                                        = 100
	hotAuctionRatio, hotBidderRatio, hotSellerRatio = 2, 4, 4

	// The field extra brings each kind of event to this mean size, counting 8 bytes for a number.
	personBytes, auctionBytes, bidBytes = 200, 500, 100
)

// auctionSite writes the events of an online auction, as NDJSON in the order of their times.
type auctionSite struct {
	out    *bufio.Writer
	chance *rand.Rand
	// persons and auctions count those so far.
	persons, auctions int
}

func writeAuctionEvents(w io.Writer, events int, seed uint64) error {
	site := auctionSite{out: bufio.NewWriterSize(w, 1<<20), chance: rand.New(rand.NewPCG(seed, 0))}
	for n := range events {
		time := firstTime + int64(n/auctionEventsPerMs)
		site.printf(`{"id":%d,"time":%d,`, n, time)
		switch place := n % roundEvents; {
		case place == 0:
			site.person()
		case place <= roundAuctions:
			site.auction(time)
		default:
			site.bid()
		}
	}
	return site.out.Flush()
}

// printf leaves its error to Flush.
func (s *auctionSite) printf(format string, args ...any) { _, _ = fmt.Fprintf(s.out, format, args...) }

func (s *auctionSite) person() {
	name := s.letters(4, 8) + " " + s.letters(4, 8)
	email := s.letters(3, 7) + "@" + s.letters(3, 5) + ".example"
	card := fmt.Sprintf("%016d", s.chance.Int64N(1e16))
	city, state := s.letters(4, 12), s.letters(2, 2)
	s.printf(`"type":"person","person":%d,"name":%q,"email":%q,"card":%q,"city":%q,"state":%q,`, firstID+s.persons, name, email, card, city, state)
	s.finish(personBytes - 8 - len(name+email+card+city+state))
	s.persons++
}

func (s *auctionSite) auction(time int64) {
	const firstCategory, categories, numbers = 10, 5, 6
	item, description := s.letters(3, 20), s.letters(3, 100)
	initial := s.price()
	// On average an auction lasts until openAuctions more have begun.
	lasts := 1 + s.chance.Int64N(2*openAuctions*roundEvents/roundAuctions/auctionEventsPerMs)
	s.printf(`"type":"auction","auction":%d,"item":%q,"description":%q,"initial":%d,"reserve":%d,"expires":%d,"seller":%d,"category":%d,`,
		firstID+s.auctions, item, description, initial, initial+s.price(), time+lasts,
		s.pick(s.persons, activePersons, hotSellerRatio, 0), firstCategory+s.chance.IntN(categories))
	s.finish(auctionBytes - 8*numbers - len(item+description))
	s.auctions++
}

func (s *auctionSite) bid() {
	const numbers = 4
	auction := s.pick(s.auctions, openAuctions, hotAuctionRatio, 0)
	bidder := s.pick(s.persons, activePersons, hotBidderRatio, 1) // The hot bidder is not the hot seller.
	s.printf(`"type":"bid","auction":%d,"bidder":%d,"price":%d,`, auction, bidder, s.price())
	s.finish(bidBytes - 8*numbers)
}

// pick returns the ID of one of the latest of so many persons or auctions. hotPlace is the hot one's in its group.
func (s *auctionSite) pick(count, latest, hotRatio, hotPlace int) int {
	if s.chance.IntN(hotRatio) > 0 {
		return firstID + (count-1)/hotGroup*hotGroup + hotPlace
	}
	latest = min(latest, count)
	return firstID + count - latest + s.chance.IntN(latest+idsAhead)
}

// price is in cents, and its logarithm is uniform from one dollar to a million.
func (s *auctionSite) price() int64 {
	return int64(math.Round(100 * math.Pow(10, 6*s.chance.Float64())))
}

// finish ends an event with padding, whose size is within a fifth of some bytes.
func (s *auctionSite) finish(bytes int) {
	s.printf(`"extra":"%s"}`+"\n", s.letters(bytes-bytes/5, bytes+bytes/5))
}

func (s *auctionSite) letters(fewest, most int) string {
	text := make([]byte, fewest+s.chance.IntN(most-fewest+1))
	for i := range text {
		text[i] = byte('a' + s.chance.IntN(26))
	}
	return string(text)
}
