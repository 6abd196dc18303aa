package cluster

import (
	"context"
	"errors"
	"maps"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	sweepEvery = time.Minute
	// sweepsToRemove sweeps in a row span two minutes, and an upload that stalls is given up
	// after stallTimeout. Counting sweeps needs no clocks to agree, and a pause of the whole
	// cluster ages nothing.
	sweepsToRemove = 3
)

// sweeper removes from NATS what interrupted uploads, creations and deletions leave behind.
//
// Work in progress looks the same as such an orphan, so an orphan must be found unchanged by
// sweepsToRemove sweeps in a row. Whole objects and streams need more than that: proof that
// no writer can still come to use them. Several nodes may sweep at once.
type sweeper struct {
	*bus
	// listJobs returns the catalog as of now.
	listJobs func(context.Context) ([]entry, error)
	// previous has the orphans that the last sweep found, each with the number of sweeps in a row
	// that have found it.
	previous map[orphan]int
}

// orphan is something in NATS that nothing refers to. Its size is part of its identity, so an
// upload that grows counts as a new orphan.
type orphan struct {
	kind orphanKind
	name string
	// size is an upload's number of chunks, or a stream's last sequence number.
	size uint64
}

// orphanKind is a kind of orphan. Its value is the word that the log uses.
type orphanKind string

const (
	orphanStream orphanKind = "stream"
	orphanObject orphanKind = "checkpoint"
	orphanChunks orphanKind = "upload"
)

// run sweeps until ctx ends. To save work, only the first live peer that can sweep does so.
func (s *sweeper) run(ctx context.Context, peers *membership) {
	every(ctx, sweepEvery, func() {
		live := peers.view().live
		first := slices.IndexFunc(live, func(m peer) bool { return m.Sweeps }) // This node can sweep, so there is one.
		if live[first].ID != peers.self.ID {
			s.previous = nil
			return
		}
		if err := s.sweep(ctx); err != nil && ctx.Err() == nil {
			s.logger.Warn("removing orphans from NATS failed", "error", err)
		}
	})
}

// sweep finds the orphans, and removes those that sweepsToRemove sweeps in a row have found.
func (s *sweeper) sweep(ctx context.Context) error {
	orphans, err := s.find(ctx)
	sightings := map[orphan]int{}
	for _, o := range orphans {
		sightings[o] = s.previous[o] + 1
	}
	// A new job's stream is empty until its first checkpoint is stored, however long that
	// takes, and chunks do not say which stream they are for.
	uploading := slices.ContainsFunc(orphans, func(o orphan) bool { return o.kind == orphanChunks && sightings[o] == 1 })
	if uploading {
		maps.DeleteFunc(sightings, func(o orphan, _ int) bool { return o.kind == orphanStream && o.size == 0 })
	}
	s.previous = sightings
	for _, o := range orphans {
		if sightings[o] >= sweepsToRemove {
			err = errors.Join(err, s.remove(ctx, o))
		}
	}
	return err
}

// find returns the orphans, with the streams first: removing a stream fences the node that was
// creating the job, before that node's upload is removed. If some job's stream cannot be read, find
// returns the other orphans together with an error.
func (s *sweeper) find(ctx context.Context) ([]orphan, error) {
	// A stream is made before its objects and before its entry, hence the order of these reads.
	listing, err := s.objects.list(ctx)
	if err != nil {
		return nil, err
	}
	streams, err := s.jobStreams(ctx)
	if err != nil {
		return nil, err
	}
	jobs, err := s.listJobs(ctx)
	if err != nil {
		return nil, err
	}
	inCatalog := map[string]bool{}
	for _, e := range jobs {
		inCatalog[e.Stream] = true
	}

	orphanStreams, streamsErr := s.findStreams(ctx, streams, inCatalog)
	orphanObjects, objectsErr := s.findObjects(ctx, listing, streams, inCatalog)
	return append(orphanStreams, orphanObjects...), errors.Join(streamsErr, objectsErr)
}

// findStreams returns the streams that are orphans. Absence from the catalog is not enough, or
// losing the catalog would lose every job. A stream must also be marked for deletion, or never have
// had an owner. An owner's claim follows the first checkpoint, so such a stream has at most one
// message.
func (s *sweeper) findStreams(ctx context.Context, streams, inCatalog map[string]bool) (orphans []orphan, failures error) {
	for stream := range streams {
		if inCatalog[stream] {
			continue
		}
		candidate := &jobStream{bus: s.bus, name: stream}
		state, err := candidate.state(ctx)
		removable := err == nil && state.LastSeq <= 1
		if err == nil && !removable {
			removable, err = candidate.isMarkedForDeletion(ctx)
		}
		if removable {
			orphans = append(orphans, orphan{kind: orphanStream, name: stream, size: state.LastSeq})
		} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
			failures = errors.Join(failures, err)
		}
	}
	return orphans, failures
}

// findObjects returns the checkpoints that are orphans, and the chunks that belong to no object.
func (s *sweeper) findObjects(ctx context.Context, listing objectListing, streams, inCatalog map[string]bool) (orphans []orphan, failures error) {
	loose := maps.Clone(listing.chunks)
	objectsOf := map[string][]string{}
	for _, name := range listing.names {
		info, err := s.objects.info(ctx, name)
		if errors.Is(err, errNoObject) {
			continue
		}
		if err != nil {
			return nil, err // Any of the loose chunks may be this object's.
		}
		delete(loose, info.NUID)
		stream, _, isCheckpoint := parseObjectName(name)
		switch {
		case !isCheckpoint:
		case info.Deleted, !inCatalog[stream] && !streams[stream]:
			orphans = append(orphans, orphan{kind: orphanObject, name: name})
		case inCatalog[stream]:
			objectsOf[stream] = append(objectsOf[stream], name)
		}
	}
	for id, count := range loose {
		orphans = append(orphans, orphan{kind: orphanChunks, name: id, size: count})
	}
	for stream, objects := range objectsOf {
		abandoned, err := (&jobStream{bus: s.bus, name: stream}).abandonedCheckpoints(ctx, objects)
		failures = errors.Join(failures, err)
		for _, name := range abandoned {
			orphans = append(orphans, orphan{kind: orphanObject, name: name})
		}
	}
	return orphans, failures
}

// jobStreams returns the names of this cluster's job streams.
func (s *sweeper) jobStreams(ctx context.Context) (map[string]bool, error) {
	ours := regexp.MustCompile("^" + s.name + jobStreamInfix + "[A-Z2-7]{26,}$")
	streams := map[string]bool{}
	err := retry(ctx, func(ctx context.Context) error {
		lister := s.js.StreamNames(ctx)
		for name := range lister.Name() {
			if ours.MatchString(name) {
				streams[name] = true
			}
		}
		return lister.Err()
	})
	return streams, err
}

// remove deletes an orphan from NATS, and logs it.
func (s *sweeper) remove(ctx context.Context, o orphan) (err error) {
	switch o.kind {
	case orphanStream:
		err = s.removeStream(ctx, o)
	case orphanObject:
		err = s.objects.delete(ctx, o.name)
	case orphanChunks:
		err = purge(ctx, s.objects.stream, s.objects.chunkSubject(o.name))
	}
	if err == nil {
		s.logger.Info("removed an orphan from NATS", "kind", string(o.kind), "name", o.name)
	}
	return err
}

// removeStream claims a stream with the highest epoch, and then deletes it. The node that made the
// stream may only have been frozen. Either that node claims the stream first and the stream stays,
// or that node can never acknowledge a write in it.
func (s *sweeper) removeStream(ctx context.Context, o orphan) error {
	stream := &jobStream{bus: s.bus, name: o.name}
	if err := stream.markForDeletion(ctx); err != nil {
		return err
	}
	if _, err := stream.append(ctx, position{seq: o.size}, kindClaim, math.MaxUint64, nil); err != nil {
		return err
	}
	return stream.destroy(ctx)
}
