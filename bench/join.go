package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

const joinSpec = `{
	"inputs": {
		"orders": {"id": "id", "key": ["id"], "watermark": {"delay": "2s"}},
		"payments": {"id": "id", "key": ["order"], "watermark": {"delay": "5s"}}
	},
	"join": {"type": "inner", "left": "orders", "right": "payments", "after": "3s", "key": ["orders.shop"]},
	"window": {"type": "tumbling", "size": "10s"}, "lateness": "10s", "emit": "fired",
	"aggregates": {"paid": {"fn": "sum", "field": "payments.amount"}}}`

const joinInFlight = 4

// joinTotals is what the rows add up to.
type joinTotals struct{ pairs, paid int64 }

// writeJoinInput writes a batch of orders, then one of their payments, and so on. Ten orders
// come in a millisecond, up to 2 s out of order, and each is paid within 3 s.
func writeJoinInput(path string, lines int) (want joinTotals, err error) {
	const shops = 1000
	file, err := os.Create(path)
	if err != nil {
		return want, err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	random := rand.New(rand.NewPCG(1, 0))
	var placed [batchLines]int64
	for line := range lines {
		batch, i := line/batchLines, line%batchLines
		if order := batch/2*batchLines + i; batch%2 == 0 {
			placed[i] = firstTime + int64(order/10) - random.Int64N(2001)
			_, _ = fmt.Fprintf(out, `{"id":"o%d","shop":"s%d","time":%d}`+"\n", order, random.IntN(shops), placed[i]) // Flush returns any error.
		} else {
			amount := random.Int64N(1000)
			_, _ = fmt.Fprintf(out, `{"id":"p%d","order":"o%d","time":%d,"amount":%d}`+"\n", order, order, placed[i]+random.Int64N(3001), amount)
			want = joinTotals{want.pairs + 1, want.paid + amount}
		}
	}
	return want, errors.Join(out.Flush(), file.Sync(), file.Close())
}

// join measures an interval join of orders and their payments.
func (b *bench) join() error {
	path := filepath.Join(b.scratch, "join.ndjson")
	want, err := writeJoinInput(path, b.Events)
	if err != nil {
		return err
	}
	_, err = b.repeat(func(f *figures) error {
		return b.withJob(joinSpec, func(s *server) error {
			profiled := make(chan error, 1)
			go func() { profiled <- b.profile(s) }()
			began := time.Now()
			early, err := s.postInTurn(batches(path, batchLines, joinInFlight), b.Events/batchLines/4)
			late := s.memory("RssAnon") // This is read before the last watermark empties the job.
			if err == nil {
				err = s.finish()
			}
			f.add("input events/s", float64(b.Events)/time.Since(began).Seconds())
			f.add("peak MiB", s.memory("VmHWM"))
			f.add("anonymous MiB a quarter of the way in", early)
			f.add("anonymous MiB at the end", late)
			err = errors.Join(err, <-profiled)
			if err != nil {
				return err
			}
			return s.checkJoinTotals(want)
		})
	})
	return err
}

// postInTurn sends batches to the two inputs in turn, and returns the server's anonymous
// memory as it was when one of them was sent.
func (s *server) postInTurn(input iter.Seq2[[]byte, error], measured int) (mib float64, err error) {
	var pending []chan error
	sent := 0
	for batch, readErr := range input {
		if len(pending) == joinInFlight {
			err = <-pending[0]
			pending = pending[1:]
		}
		err = errors.Join(err, readErr)
		if err != nil {
			break
		}
		if sent == measured {
			mib = s.memory("RssAnon")
		}
		route := "/events?input=" + [...]string{"orders", "payments"}[sent%2]
		done := make(chan error, 1)
		pending = append(pending, done)
		sent++
		go func() { done <- s.write(route, batch) }()
	}
	for _, done := range pending {
		err = errors.Join(err, <-done)
	}
	return mib, err
}

func (s *server) checkJoinTotals(want joinTotals) error {
	answer, err := s.open(http.MethodGet, jobPath+"/results?format=ndjson", nil)
	if err != nil {
		return err
	}
	defer func() { _ = answer.Close() }()
	var got joinTotals
	for rows := json.NewDecoder(answer); ; {
		var row struct {
			Count  int64
			Values struct{ Paid int64 }
		}
		err := rows.Decode(&row)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		got = joinTotals{got.pairs + row.Count, got.paid + row.Values.Paid}
	}
	if got != want {
		return fmt.Errorf("the rows add up to %+v, and the input to %+v", got, want)
	}
	return nil
}
