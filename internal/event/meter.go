package event

// Growth is the bytes that reading a request has made beside its body. They can be far more
// than the body: each row of a table repeats the header, and a map can make a long value of a short one.
type Growth struct {
	Text   int64 // of the events that were not sent as plain JSON
	Values int64 // of the IDs, keys and operands
}

// meter lets the owner of a Reader end a request that grows too large or is cancelled.
type meter struct {
	Growth
	allow func(Growth) error // or nil
	err   error              // the first that allow gave
}

// check comes after each line and before each expression. A line that it fails is invalid
// for no fault of its own, so the request must fail with its error.
func (m *meter) check() error {
	if m.allow != nil && m.err == nil {
		m.err = m.allow(m.Growth)
	}
	return m.err
}
