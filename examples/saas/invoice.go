package main

import (
	"cmp"
	"math/big"
	"time"
)

// invoice returns how many parts a customer's invoice has, and what is due.
func invoice(events []event, prices []price, start, end time.Time) (parts int, due string) {
	total := inCents(capacityCost(events, start, end))
	parts = 1
	if cost := tokenCost(events, prices, start, end); cost.Sign() > 0 {
		total.Add(total, inCents(cost))
		parts++
	}
	digits, _ := total.FloatPrec()
	return parts, total.FloatString(digits)
}

func decimal(text string) *big.Rat {
	n, _ := new(big.Rat).SetString(text)
	return n
}

func inCents(amount *big.Rat) *big.Rat { return decimal(amount.FloatString(2)) }

func times(count int64, each string) *big.Rat {
	return new(big.Rat).Mul(big.NewRat(count, 1), decimal(each))
}

func tokenCost(events []event, prices []price, start, end time.Time) *big.Rat {
	cost := new(big.Rat)
	for _, e := range events {
		if e.Tokens == 0 || e.Time.Before(start) || !e.Time.Before(end) {
			continue
		}
		var latest price
		for _, p := range prices {
			if p.Model == e.Model && !p.Time.After(e.Time) && p.Time.After(latest.Time) {
				latest = p
			}
		}
		cost.Add(cost, times(e.Tokens, string(latest.Price)))
	}
	return cost
}

// capacityCost looks at the customer's levels once in each quarter of an hour, within which none changes.
func capacityCost(events []event, start, end time.Time) *big.Rat {
	var seats, workers, gb int64
	var mostSeats, mostWorkers, gbQuarters int64
	for now := start; now.Before(end); now = now.Add(15 * time.Minute) {
		for ; len(events) > 0 && !events[0].Time.After(now); events = events[1:] {
			seats = cmp.Or(events[0].Seats, seats)
			gb = cmp.Or(events[0].GB, gb)
			workers += events[0].Workers
		}
		mostSeats = max(mostSeats, seats)
		mostWorkers = max(mostWorkers, workers)
		gbQuarters += gb
	}
	cost := times(mostSeats, "8")
	cost.Add(cost, times(mostWorkers, "2.5"))
	return cost.Add(cost, times(gbQuarters, "0.00005"))
}
