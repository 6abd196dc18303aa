package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"
)

const (
	connections = 256
	smallFor    = 4 * time.Second
)

// smallWrites sets posts of single events against bbolt commits of single values.
func (b *bench) smallWrites() error {
	f, err := b.repeat(func(f *figures) error {
		rate, err := b.bareCommits()
		f.add("bbolt, commits/s", rate)
		return errors.Join(err, b.withJob(tumbling.spec(), func(s *server) error {
			var sent atomic.Int64
			var posts errgroup.Group
			posts.Go(func() error { return b.profile(s) })
			began := time.Now()
			for range connections {
				posts.Go(func() (err error) {
					for err == nil && time.Since(began) < smallFor {
						n := sent.Add(1)
						err = s.write("/events", appendEvent(nil, n, n%usualKeys, firstTime+n/10, n%1000))
					}
					return err
				})
			}
			err := posts.Wait()
			f.add("Errata, events/s", float64(sent.Load())/time.Since(began).Seconds())
			return err
		}))
	})
	if err == nil {
		f.ratio("Errata / bbolt", "Errata, events/s", "bbolt, commits/s")
	}
	return err
}

func appendEvent(dst []byte, id, key, time, value int64) []byte {
	return fmt.Appendf(dst, `{"id":"e%d","key":"k%d","time":%d,"value":%d}`+"\n", id, key, time, value)
}

func (b *bench) bareCommits() (rate float64, err error) {
	path := filepath.Join(b.scratch, "bare.db")
	db, err := bolt.Open(path, 0o600, nil)
	if err != nil {
		return 0, err
	}
	var n int64
	began := time.Now()
	for ; err == nil && time.Since(began) < smallFor; n++ {
		err = db.Update(func(tx *bolt.Tx) error {
			bucket, err := tx.CreateBucketIfNotExists([]byte("events"))
			if err != nil {
				return err
			}
			return bucket.Put(binary.BigEndian.AppendUint64(nil, uint64(n)), appendEvent(nil, n, n, firstTime, n))
		})
	}
	return float64(n) / time.Since(began).Seconds(), errors.Join(err, db.Close(), os.Remove(path))
}
