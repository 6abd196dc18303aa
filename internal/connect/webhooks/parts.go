package webhooks

import (
	"crypto/sha256"
	"fmt"
	"strconv"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/webhook"
)

// series is the messages that carry one commit under some settings. The same commit and
// settings always give the same series. A body is made only when it is to be sent.
type series struct {
	changelog connect.Changelog
	// commit has only the changes to send.
	commit read.Commit
	// tag tells this series from those that other settings make of the commit. It is empty
	// if the commit goes as it is.
	tag   string
	parts [][]row.Change
}

const endOfBody = "]}"

func newSeries(changelog connect.Changelog, commit read.Commit, settings *connect.Settings) *series {
	s := &series{changelog: changelog, commit: commit, parts: [][]row.Change{commit.Changes}}
	var limit int64
	if settings.MaxBytes > 0 {
		s.split(settings.MaxBytes)
	}
	if len(s.parts) > 1 {
		limit = settings.MaxBytes
	}
	if limit > 0 || settings.Where != nil {
		basis := fmt.Appendf(nil, "%d %t %s", limit, commit.Snapshot, settings.WhereSource())
		if limit > 0 { // A server that sends no stamp has more room in each part, so its parts need other IDs.
			basis = commit.Stamp.AppendFields(basis)
		}
		sum := sha256.Sum256(basis)
		s.tag = fmt.Sprintf("%x", sum[:8])
	}
	return s
}

// split fills each part in turn, unless the whole commit fits in one body. A change that
// fits in no body has a part to itself.
func (s *series) split(maxBytes int64) {
	changes := s.commit.Changes
	// No number of a part is longer than the number of changes.
	room := maxBytes - int64(len(s.startOfBody(len(changes), len(changes)))+len(endOfBody))
	whole := int64(len(s.startOfBody(1, 1)) + len(endOfBody) - len(","))
	var (
		parts [][]row.Change
		first int
		// used is the size of the changes from first on, with a comma after each.
		used int64
		text []byte
	)
	for i := range changes {
		text = changes[i].AppendJSON(text[:0])
		size := int64(len(text))
		if i > first && used+size > room {
			parts = append(parts, changes[first:i])
			first = i
			used = 0
		}
		used += size + 1
		whole += size + 1
	}
	if whole > maxBytes {
		parts = append(parts, changes[first:])
		s.parts = parts
	}
}

func (s *series) startOfBody(part, parts int) []byte {
	body := row.AppendText([]byte(`{"job":`), s.changelog.Job)
	body = strconv.AppendUint(append(body, `,"version":`...), s.commit.Version, 10)
	body = instant.AppendJSON(append(body, `,"watermark":`...), s.commit.Watermark)
	body = s.commit.Stamp.AppendFields(body)
	if s.commit.Snapshot {
		body = append(body, `,"snapshot":true`...)
	}
	if parts > 1 {
		body = fmt.Appendf(body, `,"part":%d,"parts":%d`, part, parts)
	}
	return append(body, `,"changes":[`...)
}

// message makes the message at an index, from 0.
func (s *series) message(index int) webhook.Message {
	body := s.startOfBody(index+1, len(s.parts))
	for i := range s.parts[index] {
		if i > 0 {
			body = append(body, ',')
		}
		body = s.parts[index][i].AppendJSON(body)
	}
	return webhook.Message{ID: s.id(index), Body: append(body, endOfBody...)}
}

// id keeps the job's incarnation as all that follows the @, since receivers compare that.
func (s *series) id(index int) string {
	id := strconv.FormatUint(s.commit.Version, 10)
	if s.tag != "" {
		id += "-" + s.tag
	}
	if len(s.parts) > 1 {
		id += "-" + strconv.Itoa(index+1)
	}
	return id + "@" + s.changelog.Incarnation
}
