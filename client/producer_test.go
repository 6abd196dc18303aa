package client_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/errata-stream/errata/client"
)

func TestProducerKeepsOrderThroughFailures(t *testing.T) {
	c, proxy := setUp(t, client.Options{})
	proxy.plan(cutAfter(1), pass, answer(503), pass, cutAfter(9), answer(429))
	p := c.NewProducer(t.Context(), "j", client.ProducerOptions{MaxEvents: 3, Linger: -1})
	for i := range 10 {
		check(t, p.Put(event("a", 1, fmt.Sprint(i))))
	}
	check(t, p.Close())
	history := collect(t, c.EventHistory(t.Context(), "j", "a"))
	equal(t, "the puts", len(history), 10)
	for i, change := range history {
		equal(t, "a put", string(change.Event), string(event("a", 1, fmt.Sprint(i))))
		equal(t, "its version", change.Version, uint64(i/3+1))
	}
	equal(t, "a put after Close", p.Put(event("a", 1, "1")), client.ErrClosed)
}

func TestProducerResumesAfterGivingUp(t *testing.T) {
	c, proxy := setUp(t, client.Options{RetryFor: -1})
	p := c.NewProducer(t.Context(), "j", client.ProducerOptions{Linger: -1})
	anonymous := json.RawMessage("{\"time\": 1,\n\"v\": 1}")
	check(t, p.Put(anonymous))
	proxy.plan(cutAfter(1), answer(503))
	if p.Flush() == nil || p.Put(anonymous) == nil {
		t.Fatal("a failure was not reported")
	}
	equal(t, "pending", len(p.Pending()), 1)
	check(t, p.Put(anonymous))
	check(t, p.Close())
	equal(t, "the count", collect(t, c.Results(t.Context(), "j", client.Filter{}))[0].Count, 2)
}

func TestProducerReportsRefusals(t *testing.T) {
	c, _ := setUp(t, client.Options{})
	p := c.NewProducer(t.Context(), "j", client.ProducerOptions{Linger: -1})
	check(t, p.Put(event("good", 1, "1")))
	for i := range 150 {
		check(t, p.Put(event(fmt.Sprint(i), 1, `"ten"`)))
	}
	if p.Put([]byte("{}")) == nil {
		t.Error("bytes passed for an object")
	}
	refused, _ := errors.AsType[*client.RefusedError](p.Flush())
	equal(t, "the count", refused.Count, 150)
	equal(t, "the first", string(refused.Refusals[0].Event), string(event("0", 1, `"ten"`)))
	equal(t, "the list", len(collect(t, c.Refused(t.Context(), "j"))), 150)
	check(t, p.Close())
}

func TestProducerSendsWithoutAFlush(t *testing.T) {
	c, _ := setUp(t, client.Options{})
	inserted := make(chan int, 100)
	p := c.NewProducer(t.Context(), "j", client.ProducerOptions{MaxEvents: 7, OnReceipt: func(r *client.Receipt) { inserted <- r.Inserted }})
	var writers sync.WaitGroup
	for i := range 100 {
		writers.Go(func() {
			if err := p.Put(event(fmt.Sprint(i), 1, "1")); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	for total := 0; total < 100; {
		total += <-inserted
	}
	check(t, p.Close())
}
