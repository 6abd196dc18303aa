package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/errata-stream/errata"
)

// library measures the tumbling workload in this process, in a folder and in memory, beside the server.
func (b *bench) library() error {
	w, path, err := b.prepare(tumbling)
	if err != nil {
		return err
	}
	ctx := context.Background()
	folder := filepath.Join(b.scratch, "library")
	places := []struct {
		name string
		open func() (*errata.DB, error)
	}{
		{"in a folder", func() (*errata.DB, error) { return errata.Open(ctx, folder, errata.Options{}) }},
		{"in memory", func() (*errata.DB, error) { return errata.OpenInMemory(ctx, errata.Options{}) }},
	}
	_, err = b.repeat(func(f *figures) error {
		for _, place := range places {
			db, err := place.open()
			if err != nil {
				return err
			}
			rate, err := embed(ctx, db, w, path)
			f.add("the library "+place.name+", events/s", rate)
			if err := errors.Join(err, db.Close(), os.RemoveAll(folder)); err != nil {
				return err
			}
		}
		return b.withJob(w.spec(), func(s *server) error {
			rate, err := b.ingest(s, w, path)
			f.add("the server, events/s", rate)
			return err
		})
	})
	return err
}

// embed is bench.ingest for the library.
func embed(ctx context.Context, db *errata.DB, w workload, path string) (float64, error) {
	job, _, err := db.CreateJob(ctx, "bench", json.RawMessage(w.spec()))
	if err != nil {
		return 0, err
	}
	began := time.Now()
	err = sendBatches(path, w.inFlight, func(body []byte) error {
		receipt, err := job.Send(ctx, errata.Batch{Body: body}, errata.WriteOptions{IdempotencyKey: rand.Text()})
		if err == nil && receipt.Refused > 0 {
			err = fmt.Errorf("%d lines were refused", receipt.Refused)
		}
		return err
	})
	if err == nil {
		_, err = job.AdvanceWatermark(ctx, time.Now().AddDate(1000, 0, 0), errata.WriteOptions{})
	}
	return float64(w.lines) / time.Since(began).Seconds(), err
}
