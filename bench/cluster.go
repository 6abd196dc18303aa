package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/cluster/natstest"
)

// cluster runs the tumbling workload on one server and on three with three NATS servers,
// all on this machine, and then kills the job's owner.
func (b *bench) cluster() error {
	w, path, err := b.prepare(tumbling)
	if err != nil {
		return err
	}
	const single, replicated = "one server, events/s", "cluster, events/s"
	f, err := b.repeat(func(f *figures) error {
		return errors.Join(b.withJob(w.spec(), func(s *server) error {
			rate, err := b.ingest(s, w, path)
			f.add(single, rate)
			return err
		}), b.withCluster(w.spec(), func(owner, other *server) error {
			rate, err := b.ingest(owner, w, path)
			f.add(replicated, rate)
			if err != nil {
				return err
			}
			killed := time.Now()
			owner.kill()
			err = insist(func() error {
				_, err := other.call(http.MethodPost, jobPath+"/watermark", []byte(`{"to": "9999-01-02"}`))
				return err
			})
			f.add("from kill -9 of the owner to the next write, s", time.Since(killed).Seconds())
			return err
		}))
	})
	if err == nil {
		f.ratio("cluster / one server", replicated, single)
	}
	return err
}

// withCluster runs use on the owner of a new cluster's one job, and another node.
func (b *bench) withCluster(spec string, use func(owner, other *server) error) (err error) {
	dir, err := os.MkdirTemp(b.scratch, "cluster-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	nats, err := natstest.Start(dir)
	if err != nil {
		return err
	}
	defer nats.Stop()
	var nodes []*server
	for i := range 3 {
		s := b.newServer(filepath.Join(dir, fmt.Sprint("node", i)), "--nats", nats.URLs())
		if err := s.start(); err != nil {
			return err
		}
		defer s.kill()
		if err := insist(func() error { _, err := s.call(http.MethodGet, "/readyz", nil); return err }); err != nil {
			return err
		}
		nodes = append(nodes, s)
	}
	if _, err := nodes[0].call(http.MethodPut, jobPath, []byte(spec)); err != nil {
		return err
	}
	time.Sleep(6 * time.Second) // The job moves to its place once the nodes are sure of each other.
	status, err := ask[struct{ Node string }](nodes[0], http.MethodGet, jobPath, nil)
	if err != nil {
		return err
	}
	owner := slices.IndexFunc(nodes, func(s *server) bool { return s.url == status.Node })
	return use(nodes[owner], nodes[(owner+1)%len(nodes)])
}

func insist(attempt func() error) error {
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if err := attempt(); err == nil || time.Since(began) > time.Minute {
			return err
		}
	}
}
