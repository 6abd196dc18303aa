package event

// Growth counts the bytes that reading a request has allocated beside its body. They can be far
// more than the body: each row of a table repeats the header, and a map can make a long value of a
// short one.
type Growth struct {
	// Text counts the JSON that was made of events sent in another format.
	Text int64
	// Values counts the IDs, keys and operands.
	Values int64
}

// meter lets the owner of a Reader end a request that grows too large or is cancelled.
type meter struct {
	Growth
	// allow is the function that was given to Reader.Limit, or nil.
	allow func(Growth) error
	// err is the first error that allow returned.
	err error
}

// check returns an error if the request must end. It is called after each line and before each
// expression. A line whose expression it stops is not at fault, so the whole request must fail with
// this error, even if invalid lines are skipped.
func (m *meter) check() error {
	if m.allow != nil && m.err == nil {
		m.err = m.allow(m.Growth)
	}
	return m.err
}
