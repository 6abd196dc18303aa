package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// event has the fields of one of four meters.
type event struct {
	ID       string    `json:"id"`
	Time     time.Time `json:"time"`
	Customer string    `json:"customer"`
	Signup   string    `json:"signup"`
	Zone     string    `json:"zone"`

	Model  string `json:"model,omitempty"`
	Tokens int64  `json:"tokens,omitempty"`
	Seats  int64  `json:"seats,omitempty"`
	GB     int64  `json:"gb,omitempty"`
	// Workers is 1 when one starts, and -1 when it stops.
	Workers int64 `json:"workers,omitempty"`
}

func byTime(a, b event) int { return a.Time.Compare(b.Time) }

// price is what a token costs from some time on.
type price struct {
	ID    string      `json:"id"`
	Time  time.Time   `json:"time"`
	Model string      `json:"model"`
	Price json.Number `json:"price"`
}

func day(month time.Month, number int) time.Time {
	return time.Date(2024, month, number, 0, 0, 0, 0, time.UTC)
}

var (
	prices = []price{
		{"p1", day(time.January, -1), "small", "0.000002"},
		{"p2", day(time.January, -1), "large", "0.00003"},
		{"p3", day(time.February, 20), "large", "0.000024"},
		{"p4", day(time.March, 15), "small", "0.0000015"},
	}
	// priceFixes has a price cut that was announced, and not entered.
	priceFixes = []price{{"p5", day(time.February, 5), "large", "0.000027"}}

	zones = []string{
		"America/Los_Angeles", "America/New_York", "America/Sao_Paulo", "Europe/London",
		"Europe/Berlin", "Asia/Kolkata", "Asia/Kathmandu", "Australia/Sydney",
	}
)

type customer struct {
	name string
	// signup is a midnight in the customer's zone.
	signup time.Time
	// events are in the order of their times. Each of fixes replaces the one with its ID.
	events, fixes []event
}

// makeCustomers returns customers who sign up in January 2024, with their usage until 10 April.
func makeCustomers(count int) ([]customer, error) {
	customers := make([]customer, count)
	for i := range customers {
		random := rand.New(rand.NewPCG(uint64(i), 0))
		zone, err := time.LoadLocation(zones[random.IntN(len(zones))])
		if err != nil {
			return nil, err
		}
		customers[i] = customer{name: fmt.Sprintf("c%04d", i), signup: time.Date(2024, time.January, 31-i%31, 0, 0, 0, 0, zone)}
		customers[i].makeUsage(random)
	}
	return customers, nil
}

func (c *customer) makeUsage(random *rand.Rand) {
	const step = 15 * time.Minute
	add := func(at time.Time, e event) {
		e.ID = fmt.Sprintf("%s-%03d", c.name, len(c.events))
		e.Time = at
		e.Customer = c.name
		e.Signup = c.signup.Format(time.DateOnly)
		e.Zone = c.signup.Location().String()
		c.events = append(c.events, e)
	}
	someTime := func() time.Time {
		return c.signup.Add(step * time.Duration(random.Int64N(int64(day(time.April, 10).Sub(c.signup)/step))))
	}
	add(c.signup, event{Seats: 1 + random.Int64N(20), GB: 1 + random.Int64N(500)})
	// Many customers are quiet, and some have a whole month without an event.
	for range random.IntN(4) * random.IntN(4) {
		add(someTime(), event{Model: "small", Tokens: 1 + random.Int64N(5_000_000)})
		add(someTime(), event{Model: "large", Tokens: 1 + random.Int64N(500_000)})
		add(someTime(), event{Seats: 1 + random.Int64N(20)})
		add(someTime(), event{GB: 1 + random.Int64N(500)})
		started := someTime()
		add(started, event{Workers: 1})
		add(started.Add(step*time.Duration(1+random.IntN(150))), event{Workers: -1})
	}
	slices.SortStableFunc(c.events, byTime)
	for _, e := range c.events { // In February, the storage meter counted each file twice.
		if e.GB > 1 && e.Time.Month() == time.February {
			e.GB /= 2
			c.fixes = append(c.fixes, e)
		}
	}
}

func (c *customer) applyFixes() {
	for _, fix := range c.fixes {
		c.events[slices.IndexFunc(c.events, func(e event) bool { return e.ID == fix.ID })] = fix
	}
}

// cycleStart returns the start of the billing cycle that is some months after the signup.
func (c *customer) cycleStart(months int) time.Time {
	start := c.signup.AddDate(0, months, 0)
	if start.Day() != c.signup.Day() { // The month is too short, and the day has run over.
		start = start.AddDate(0, 0, -start.Day())
	}
	return start
}
