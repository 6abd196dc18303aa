package job

import (
	"slices"
	"sync"
)

// nameLocks lets jobs be created and deleted side by side, so that a slow one holds up no
// other. A change has its job's name to itself, and shares those of the jobs that it reads,
// which therefore stay.
type nameLocks struct {
	mu    sync.Mutex
	inUse map[string]*nameLock
}

type nameLock struct {
	sync.RWMutex
	// users counts those that have the lock or wait for it. nameLocks.mu guards it.
	users int
}

// lock takes the names in sorted order, so that no two changes wait for each other.
func (l *nameLocks) lock(own string, shared []string) (unlock func()) {
	names := slices.Compact(slices.Sorted(slices.Values(append([]string{own}, shared...))))
	taken := make([]sync.Locker, len(names))
	for i, name := range names {
		lock := l.use(name, 1)
		taken[i] = lock.RLocker()
		if name == own {
			taken[i] = lock
		}
		taken[i].Lock()
	}
	return func() {
		for i, name := range names {
			taken[i].Unlock()
			l.use(name, -1)
		}
	}
}

// use changes the number of a lock's users, and forgets a lock that has none.
func (l *nameLocks) use(name string, by int) *nameLock {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.inUse == nil {
		l.inUse = map[string]*nameLock{}
	}
	if l.inUse[name] == nil {
		l.inUse[name] = new(nameLock)
	}
	lock := l.inUse[name]
	lock.users += by
	if lock.users == 0 {
		delete(l.inUse, name)
	}
	return lock
}
