package cluster

import (
	"maps"
	"slices"
	"sync"
)

// localJobs is a node's set of localJob values, by the names of their streams. The zero value is
// empty. Its methods never wait for a job's own lock.
type localJobs struct {
	mu       sync.Mutex
	byStream map[string]*localJob
}

// find returns the job that has a stream, or nil.
func (l *localJobs) find(stream string) *localJob {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.byStream[stream]
}

// add puts a job in the set and returns it. If the set already has a job with that stream, add
// returns that one instead.
func (l *localJobs) add(j *localJob) *localJob {
	l.mu.Lock()
	defer l.mu.Unlock()
	if existing := l.byStream[j.stream]; existing != nil {
		return existing
	}
	if l.byStream == nil {
		l.byStream = map[string]*localJob{}
	}
	l.byStream[j.stream] = j
	return j
}

func (l *localJobs) remove(stream string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.byStream, stream)
}

func (l *localJobs) all() []*localJob {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.byStream))
}
