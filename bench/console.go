package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/chromedp/chromedp"
)

// console measures how long Chromium takes to show a job of twice --events hourly rows: with those in memory, on
// disk as cold state, and final.
func (b *bench) console() error {
	const hours = 100
	const final = `"window": {"type": "tumbling", "size": "1h"}`
	for _, shape := range []struct{ name, window, limit string }{
		{"open, in memory", hourWindow, "16GiB"}, {"open, cold", hourWindow, "1GiB"}, {"final", final, "1GiB"},
	} {
		h := &history{events: 2 * b.Events, keys: 2 * b.Events / hours, spanMs: hours * hourMs, windowMs: hourMs, inTurn: true}
		err := b.withJob(b.historySpec(shape.window), func(s *server) error {
			for hour := range hours {
				if _, err := h.post(s, h.events*hour/hours, h.events*(hour+1)/hours); err != nil {
					return err
				}
				if shape.window != final {
					continue
				}
				if err := s.write("/watermark", fmt.Appendf(nil, `{"to": %d}`, monthStart+int64(hour)*hourMs)); err != nil {
					return err
				}
			}
			return timeViews(s, shape.name)
		}, "--max-memory", shape.limit)
		if err != nil {
			return err
		}
	}
	return nil
}

// timeViews opens some views five times each, and reports the time from the start of the page's load until it has rows.
func timeViews(s *server, shape string) error {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	defer stop()
	ctx, closeTab := chromedp.NewContext(ctx)
	defer closeTab()
	// The browser's own start is not measured.
	if err := chromedp.Do(ctx, chromedp.Navigate(s.url), chromedp.WaitVisible(`a[href*="bench"]`)); err != nil {
		return err
	}
	for _, view := range []string{"rows", "rows?key=k7", "rows?from=2024-01-02&to=2024-01-03", "rows?order=-count"} {
		var times []float64
		for range 5 {
			if err := chromedp.Do(ctx, chromedp.Navigate("about:blank"), chromedp.Navigate(s.url+"/#/jobs/bench/"+view)); err != nil {
				return err
			}
			took := 0.0
			for took == 0 && ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond)
				took, _ = chromedp.Run(ctx, chromedp.Evaluate[float64](`document.querySelector(".grid td")?.offsetWidth ? performance.now() : 0`)) // It fails while the page changes.
			}
			times = append(times, took)
		}
		slices.Sort(times)
		report(fmt.Sprintf("median ms, %s (%s)", view, shape), times[len(times)/2])
		report("  slowest", slices.Max(times))
	}
	return ctx.Err()
}
