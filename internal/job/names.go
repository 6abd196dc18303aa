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
	users int // who hold it or wait for it; guarded by nameLocks.mu
}

// lock takes the names in sorted order, so that no two changes wait for each other.
func (l *nameLocks) lock(own string, shared []string) (unlock func()) {
	names := slices.Compact(slices.Sorted(slices.Values(append([]string{own}, shared...))))
	held := make([]sync.Locker, len(names))
	for i, name := range names {
		if lock := l.use(name, 1); name == own {
			held[i] = lock
		} else {
			held[i] = lock.RLocker()
		}
		held[i].Lock()
	}
	return func() {
		for i, name := range names {
			held[i].Unlock()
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
