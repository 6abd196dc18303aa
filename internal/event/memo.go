package event

// Most conditions test one field that has few values, such as an event's type. An expression depends on
// nothing but its fields, so a reader remembers the results for the last few values.

const (
	memoEntries       = 8
	maxMemoValueBytes = 64
)

// memo has results of one condition that reads one field.
type memo struct {
	entries [memoEntries]memoEntry
	// added counts the entries that have been added. The latest take the places of the earliest.
	added int
	// hits counts the results that were found.
	hits int
}

type memoEntry struct {
	// value is the field's JSON, or empty if the event lacked the field.
	value []byte
	holds bool
}

// isWorthAsking is false once the field has been seen to have too many values.
func (m *memo) isWorthAsking() bool { return m.added < m.hits+4*memoEntries }

func (m *memo) find(value []byte) (holds, found bool) {
	for i := range min(m.added, memoEntries) {
		if string(m.entries[i].value) == string(value) {
			m.hits++
			return m.entries[i].holds, true
		}
	}
	return false, false
}

func (m *memo) add(value []byte, holds bool) {
	if len(value) <= maxMemoValueBytes {
		e := &m.entries[m.added%memoEntries]
		e.value = append(e.value[:0], value...)
		e.holds = holds
		m.added++
	}
}
