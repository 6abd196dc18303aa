package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/errata-stream/errata/internal/http/gen"
)

// kafka compares reading the tumbling workload from a topic of three partitions with posting it.
func (b *bench) kafka() error {
	w, path, err := b.prepare(tumbling)
	if err != nil {
		return err
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "bench"))
	if err != nil {
		return err
	}
	defer cluster.Close()
	address := cluster.ListenAddrs()[0]
	if err := fillTopic(address, path); err != nil {
		return err
	}
	spec := strings.Replace(w.spec(), `"input": {`, `"input": {"source": {"type": "kafka", "connection": "bus", "topic": "bench"}, `, 1)
	f, err := b.repeat(func(f *figures) error {
		var posted table
		err := b.withJob(w.spec(), func(s *server) error {
			rate, err := b.ingest(s, w, path)
			f.add("HTTP, events/s", rate)
			if err == nil {
				posted, err = s.rows()
			}
			return err
		})
		if err != nil {
			return err
		}
		return b.withServer(func(s *server) error { return b.readTopic(f, s, spec, w.lines, posted) }, "--connection=bus=kafka://"+address)
	})
	if err == nil {
		f.ratio("Kafka / HTTP", "Kafka, events/s", "HTTP, events/s")
	}
	return err
}

// fillTopic produces each line of a file as a record, whose key is the event's.
func fillTopic(address, path string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.DefaultProduceTopic("bench"))
	if err != nil {
		return err
	}
	defer client.Close()
	for batch, err := range batches(path, batchLines, 0) {
		var records []*kgo.Record
		for line := range bytes.Lines(batch) {
			_, key, _ := bytes.Cut(line, []byte(`"key":"`))
			key, _, _ = bytes.Cut(key, []byte(`"`))
			records = append(records, &kgo.Record{Key: key, Value: bytes.TrimSpace(line)})
		}
		if err := errors.Join(err, client.ProduceSync(context.Background(), records...).FirstErr()); err != nil {
			return err
		}
	}
	return nil
}

// readTopic measures from a job's creation until all its rows are final, and compares those with the posted ones.
func (b *bench) readTopic(f *figures, s *server, spec string, lines int, posted table) error {
	profiled := make(chan error, 1)
	go func() { profiled <- b.profile(s) }()
	began := time.Now()
	if _, err := s.call(http.MethodPut, jobPath, []byte(spec)); err != nil {
		return err
	}
	if err := errors.Join(s.awaitNoLag(), s.finish()); err != nil {
		return err
	}
	f.add("Kafka, events/s", float64(lines)/time.Since(began).Seconds())
	f.add("Kafka, peak MiB", s.memory("VmHWM"))
	read, err := s.rows()
	if err == nil && !maps.Equal(read, posted) {
		err = errors.New("the rows differ from those of the posted events")
	}
	return errors.Join(err, <-profiled)
}

// awaitNoLag returns once the job has all of its source, and then its sinks have all of the job. It fails if a line was refused.
func (s *server) awaitNoLag() error {
	for ; ; time.Sleep(20 * time.Millisecond) {
		job, err := ask[gen.Job](s, http.MethodGet, jobPath, nil)
		switch {
		case err != nil:
			return err
		case job.Inputs[0].LastError != nil:
			return errors.New(*job.Inputs[0].LastError)
		case job.RefusedEvents > 0:
			return fmt.Errorf("%d lines were refused", job.RefusedEvents)
		case *job.Inputs[0].Lag == 0 && !slices.ContainsFunc(job.Sinks, func(sink gen.SinkStatus) bool { return sink.Lag > 0 }):
			return nil
		}
	}
}
