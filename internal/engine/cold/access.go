package cold

// Store keeps cold state: entries in the order of their keys, and numbered segments. Only Get, Scan
// and Segment may do I/O. What they return is the caller's to keep.
type Store interface {
	// Get returns the value under a key, or nil.
	Get(key []byte) ([]byte, error)
	// Scan visits the entries from a key on. visit must not keep the key, or change the store.
	Scan(from []byte, visit func(key, value []byte) (more bool)) error
	// Put sets the value under a key. Neither may be empty, and it copies both.
	Put(key, value []byte)
	Delete(key []byte)

	Segment(number uint64) ([]byte, error)
	// AddSegment copies a segment, and returns its number.
	AddSegment(data []byte) uint64
	DropSegment(number uint64)
}

// The first byte of an entry's key says what the entry is.
const (
	// RowStates is followed by a row's identity, and has the states of its counted aggregates.
	RowStates = 'c'
	// JoinDues is followed by a time and a join's key. The key has cold events to seal from that time on.
	JoinDues = 'd'
	// JoinKeys is followed by a join's key, and has the directories of its two sides.
	JoinKeys = 'j'
	// RowKeys is followed by the key of some rows, and has its directory.
	RowKeys = 'k'
	// Rows is followed by a row's identity, and has its count and its values.
	Rows = 'r'
)

// Access is the way of one engine's parts to their Store.
type Access struct {
	store Store
	// InUse is false while all state is hot, and then no part need look for cold state. The engine sets it.
	InUse bool
	// Check, unless it is nil, is asked before each read. Its error ends the reading.
	Check func() error

	reading bool
	err     error
	// postponed are the thaws that were wanted outside of Read.
	postponed []func()
}

// NewAccess returns the access to a store, which may be nil if the engine never spills.
func NewAccess(store Store) *Access { return &Access{store: store} }

// Read runs the thaws that were postponed, and then work, which may read the store. It returns the
// first failure. After one, the state is sound, but work may not have got all that it asked for.
func (a *Access) Read(work func()) error {
	a.reading = true
	defer func() {
		a.reading = false
		a.err = nil
	}()
	postponed := a.postponed
	a.postponed = nil
	for _, thaw := range postponed {
		thaw()
	}
	work()
	return a.err
}

// IsReading reports whether the call is within Read.
func (a *Access) IsReading() bool { return a.reading }

// Postpone has the next Read run a thaw.
func (a *Access) Postpone(thaw func()) { a.postponed = append(a.postponed, thaw) }

// Postponed returns how many thaws wait for the next Read.
func (a *Access) Postponed() int { return len(a.postponed) }

// Forget drops the postponed thaws.
func (a *Access) Forget() { a.postponed = nil }

// Failed reports whether the current Read has failed. It then reads nothing more.
func (a *Access) Failed() bool { return a.err != nil }

// Fail fails the current Read, unless err is nil.
func (a *Access) Fail(err error) {
	if a.err == nil {
		a.err = err
	}
}

// mayRead comes before each read.
func (a *Access) mayRead() bool {
	if !a.reading {
		panic("cold: the store is read outside of Access.Read")
	}
	if a.err == nil && a.Check != nil {
		a.err = a.Check()
	}
	return a.err == nil
}

// Get returns the value under a key, or nil if there is none or the Read has failed.
func (a *Access) Get(key []byte) (value []byte) {
	if a.mayRead() {
		value, a.err = a.store.Get(key)
	}
	return value
}

// Scan visits the entries from a key on, for as long as their keys start with the same byte.
func (a *Access) Scan(from []byte, visit func(key, value []byte) (more bool)) {
	if !a.mayRead() {
		return
	}
	a.Fail(a.store.Scan(from, func(key, value []byte) bool { return key[0] == from[0] && visit(key, value) && a.mayRead() }))
}

func (a *Access) segment(number uint64) (data []byte) {
	if a.mayRead() {
		data, a.err = a.store.Segment(number)
	}
	return data
}

// Put sets the value under a key. It does no I/O.
func (a *Access) Put(key, value []byte) { a.store.Put(key, value) }

// Delete removes the value under a key. It does no I/O.
func (a *Access) Delete(key []byte) { a.store.Delete(key) }
