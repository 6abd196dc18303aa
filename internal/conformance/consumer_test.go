package conformance

import (
	"bufio"
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// consumer folds a job's changelog into a table, as docs/changelog.md tells a consumer to.
type consumer struct {
	rows map[string]wire.Row
	// position is that of the last commit, or "" before the first.
	position string
	version  uint64
}

// catchUp reads the stream of a service through its latest version.
func (c *consumer) catchUp(s *service) {
	latest := s.Status().Version
	if c.version == latest {
		return
	}
	path := "/changelog"
	if c.position != "" {
		path += "?after=" + c.position
	}
	response := s.send(http.MethodGet, path, "")
	defer func() { _ = response.Body.Close() }()
	var kind string
	for lines := bufio.NewReader(response.Body); c.version < latest; {
		line, err := lines.ReadString('\n')
		check(s.t, err)
		switch field, text, _ := strings.Cut(strings.TrimSpace(line), ": "); field {
		case "event":
			kind = text
		case "id":
			c.position = text
		case "data":
			c.take(s, kind, []byte(text))
		}
	}
}

func (c *consumer) take(s *service, kind string, data []byte) {
	switch kind {
	case "reset":
		clear(c.rows)
	case "commit":
		c.version = decode[struct{ Version uint64 }](s.t, data).Version
	case "change":
		c.apply(s, decode[wire.Change](s.t, data))
	}
}

// apply fails the test unless a change starts from the row that the table has.
func (c *consumer) apply(s *service, change wire.Change) {
	id := cmp.Or(change.Before, change.After).Window.String()
	held, isHeld := c.rows[id]
	if isHeld != (change.Before != nil) || isHeld && held.String() != change.Before.String() {
		s.t.Fatalf("after v%d the changelog has %s, and the consumer has %s", c.version, change, held)
	}
	delete(c.rows, id)
	if change.After != nil {
		c.rows[id] = *change.After
	}
}

// rowsAfter returns the table's rows that end after a time, as sorted lines.
func (c *consumer) rowsAfter(t wire.Time) string {
	return sortedLines(slices.Collect(maps.Values(c.rows)), t)
}

// sortedLines returns the rows that end after a time.
func sortedLines(rows []wire.Row, after wire.Time) string {
	var lines []string
	for _, r := range rows {
		if r.End > after {
			lines = append(lines, r.String()+"\n")
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}
