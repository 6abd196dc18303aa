package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errata-stream/errata/internal/http/gen"
)

const (
	// monthStart is 2024-01-01, and monthMs is the length of that month.
	monthStart = 1_704_067_200_000
	monthMs    = 31 * 24 * hourMs
	hourMs     = 3_600_000
	maxValue   = 1_000_000
)

// history is an input too large for a file. Each event follows from its number, and has a random UUID
// as its ID. Their times rise evenly from monthStart.
type history struct {
	events, keys int
	// spanMs is the time that the events cover, and windowMs the length of a row's window.
	spanMs, windowMs int64
	// inTurn takes the keys in turn, and not at random.
	inTurn bool
	// later counts the events after the history that have been sent.
	later int
	// query follows the path of each write.
	query string
	// corrected has the events that have been given another value, or -1 if they were retracted.
	corrected map[int]int64
}

// mix is the output function of the SplitMix64 generator.
func mix(n uint64) uint64 {
	n *= 0x9e3779b97f4a7c15
	n = (n ^ n>>30) * 0xbf58476d1ce4e5b9
	n = (n ^ n>>27) * 0x94d049bb133111eb
	return n ^ n>>31
}

// draw returns one of four random numbers of an event.
func draw(event, which int) uint64 { return mix(uint64(4*event + which + 1)) }

func (h *history) key(event int) int {
	if h.inTurn {
		return event % h.keys
	}
	return int(draw(event, 0) % uint64(h.keys))
}

func (h *history) time(event int) int64 { return monthStart + int64(event)*h.spanMs/int64(h.events) }

func firstValue(event int) int64 { return int64(draw(event, 1) % maxValue) }

func appendUUID(dst []byte, event int) []byte {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], draw(event, 2))
	binary.BigEndian.PutUint64(id[8:], draw(event, 3))
	dst = hex.AppendEncode(dst, id[:4])
	for _, part := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), part)
	}
	return dst
}

// appendPut appends the line that gives an event a value.
func (h *history) appendPut(dst []byte, event int, value int64) []byte {
	dst = appendUUID(append(dst, `{"id":"`...), event)
	dst = strconv.AppendInt(append(dst, `","key":"k`...), int64(h.key(event)), 10)
	dst = strconv.AppendInt(append(dst, `","time":`...), h.time(event), 10)
	dst = strconv.AppendInt(append(dst, `,"value":`...), value, 10)
	return append(dst, "}\n"...)
}

// batch returns the lines of the events from one until before another.
func (h *history) batch(dst []byte, from, end int) []byte {
	for event := from; event < end; event++ {
		dst = h.appendPut(dst, event, firstValue(event))
	}
	return dst
}

// post sends the events from one until before another, four batches at once. It returns the events per second.
func (h *history) post(s *server, from, end int) (float64, error) {
	const inFlight = 4
	buffers := make(chan []byte, inFlight)
	for range inFlight {
		buffers <- nil
	}
	began := time.Now()
	posts, failed := errgroup.WithContext(context.Background())
	for first := from; first < end && failed.Err() == nil; first += batchLines {
		body := h.batch((<-buffers)[:0], first, min(first+batchLines, end))
		posts.Go(func() error {
			defer func() { buffers <- body }()
			return s.write("/events"+h.query, body)
		})
	}
	err := posts.Wait()
	return float64(end-from) / time.Since(began).Seconds(), err
}

// correct replaces an event's value or, with -1, retracts the event. It returns how long that took.
func (h *history) correct(s *server, event int, value int64) (time.Duration, error) {
	line := h.appendPut(nil, event, value)
	if value < 0 {
		line = fmt.Appendf(nil, `{"_op":"retract","id":"%s"}`, appendUUID(nil, event))
	}
	if h.corrected == nil {
		h.corrected = map[int]int64{}
	}
	h.corrected[event] = value
	began := time.Now()
	receipt, err := ask[gen.Receipt](s, http.MethodPost, jobPath+"/events"+h.query, line)
	if err == nil && receipt.Replaced+receipt.Retracted != 1 {
		err = fmt.Errorf("the line %s corrected nothing", line)
	}
	return time.Since(began), err
}

// maxima returns, for each key, the event that has its highest first value.
func (h *history) maxima() []int {
	best := make([]int, h.keys)
	values := make([]int64, h.keys)
	for event := range h.events {
		if key, value := h.key(event), firstValue(event); value >= values[key] {
			best[key] = event
			values[key] = value
		}
	}
	return best
}

// expected works the rows out from the events alone, by window and then by key.
func (h *history) expected() []totals {
	windows := (h.spanMs + h.windowMs - 1) / h.windowMs
	rows := make([]totals, windows*int64(h.keys))
	for event := range h.events {
		value, isCorrected := h.corrected[event]
		if !isCorrected {
			value = firstValue(event)
		}
		if value < 0 {
			continue
		}
		r := &rows[(h.time(event)-monthStart)/h.windowMs*int64(h.keys)+int64(h.key(event))]
		if r.Count == 0 {
			r.Min = math.MaxInt64
		}
		*r = totals{Count: r.Count + 1, Sum: r.Sum + value, Min: min(r.Min, value), Max: max(r.Max, value)}
	}
	return rows
}

// check compares the job's rows within the history's span with the expected ones.
func (h *history) check(s *server) error {
	want := h.expected()
	body, err := s.open(http.MethodGet, fmt.Sprint(jobPath, "/results?format=ndjson&to=", monthStart+h.spanMs), nil)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	rows := 0
	lines := bufio.NewScanner(body)
	for ; lines.Scan(); rows++ {
		var r resultRow
		if err := json.Unmarshal(lines.Bytes(), &r); err != nil {
			return err
		}
		w, got := r.split()
		key, _ := strconv.ParseInt(w.Key[1:], 10, 64)
		own := &want[(w.Start-monthStart)/h.windowMs*int64(h.keys)+key]
		if got != *own {
			return fmt.Errorf("row %v is %v, and should be %v", w, got, *own)
		}
		*own = totals{}
	}
	if slices.ContainsFunc(want, func(t totals) bool { return t.Count > 0 }) {
		return errors.Join(errors.New("some rows are missing"), lines.Err())
	}
	fmt.Printf("all %d rows equal the sums of the input\n", rows)
	return nil
}
