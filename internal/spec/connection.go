package spec

import (
	"regexp"
	"slices"
	"strings"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
)

// ServiceType is the kind of outside service that a source reads or a sink delivers to.
type ServiceType string

// The types of service.
const (
	Webhook   ServiceType = "webhook"
	Postgres  ServiceType = "postgres"
	Kafka     ServiceType = "kafka"
	JetStream ServiceType = "jetstream"
)

// Endpoint is a table, a topic or a stream. The server knows where its connection leads, and the spec does not.
type Endpoint struct {
	Type       ServiceType
	Connection string
	// Name is that of the table, the topic or the stream.
	Name string
}

// Noun returns "table", "topic" or "stream", which is also the setting that has the Name.
func (e Endpoint) Noun() string {
	return map[ServiceType]string{Postgres: "table", Kafka: "topic", JetStream: "stream"}[e.Type]
}

// String names the endpoint in messages.
func (e Endpoint) String() string { return e.Noun() + " " + fault.Quote(e.Name) }

// These are the values of Source.Start that are no times.
const (
	Earliest = instant.None
	Latest   = instant.Never
)

// Source is where an input reads its events.
type Source struct {
	Endpoint
	// Subject selects the messages of a stream. It is "" for all.
	Subject string
	// Start is Earliest, Latest, or the time from which a topic or a stream is read.
	Start int64
	// Restates is whether a late record restates final rows.
	Restates bool
}

// ReadsTable reports whether the input's events are the rows of a database's table.
func (in *Input) ReadsTable() bool { return in.Source != nil && in.Source.Type == Postgres }

// CheckConnectionName refuses a name that a connection cannot have. It does not quote the name,
// which may be a URL that was given in its place.
func CheckConnectionName(name string) *fault.Error {
	if !namePattern.MatchString(name) {
		return fault.New(fault.InvalidSpec, "must be the name of a connection, as in --connection NAME=URL: %s", nameRule)
	}
	return nil
}

var (
	topicPattern   = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
	streamPattern  = regexp.MustCompile(`^[^\s.*>/\\\pC]{1,255}$`)
	subjectPattern = regexp.MustCompile(`^(([^\s.*>\pC]+|\*)\.)*([^\s.*>\pC]+|\*|>)$`)
	// tablePattern matches a name, and any schema before it. Each is bare, or in double quotes as in SQL.
	tablePattern = regexp.MustCompile(`^(?:("(?:[^"]|"")+"|[^."][^.]*)\.)?("(?:[^"]|"")+"|[^."][^.]*)$`)
)

// MaxSQLNameBytes is the length at which PostgreSQL cuts a name short.
const MaxSQLNameBytes = 63

// IsSQLName reports whether PostgreSQL keeps a name as it is.
func IsSQLName(name string) bool {
	return len(name) <= MaxSQLNameBytes && !strings.Contains(name, "\x00")
}

// TableParts returns a table's name, after its schema if it has one. It returns nil if the Name is no table's.
func (e Endpoint) TableParts() (parts []string) {
	match := tablePattern.FindStringSubmatch(e.Name)
	if match == nil {
		return nil
	}
	for _, part := range match[1:] {
		if strings.HasPrefix(part, `"`) {
			part = strings.ReplaceAll(part[1:len(part)-1], `""`, `"`)
		}
		if part != "" {
			parts = append(parts, part)
		}
	}
	return parts
}

// readEndpoint reads the settings that sources and sinks share. checkEndpoint must follow.
func readEndpoint(o *object, service ServiceType) Endpoint {
	e := Endpoint{Type: service, Connection: o.text("connection", "")}
	e.Name = o.text(e.Noun(), "")
	return e
}

// checkEndpoint ends the reading of a source or a sink, which is what role says.
func checkEndpoint(o *object, e Endpoint, role string) {
	what := "a " + string(e.Type) + " " + role
	o.refuseUnknown(what)
	o.require(what, "connection", e.Noun())
	if err := CheckConnectionName(e.Connection); err != nil {
		o.fail("connection", "%s", err.Detail)
	}
	isUnfit := func(part string) bool { return !IsSQLName(part) }
	switch {
	case e.Type == Postgres && (e.TableParts() == nil || slices.ContainsFunc(e.TableParts(), isUnfit)):
		o.fail("table", `must be a name such as "orders" or "public.orders", with at most %d bytes in each part`, MaxSQLNameBytes)
	case e.Type == Kafka && !topicPattern.MatchString(e.Name):
		o.fail("topic", `must have at most 249 letters, digits, ".", "_" and "-"`)
	case e.Type == JetStream && !streamPattern.MatchString(e.Name):
		o.fail("stream", `must be a stream's name, which has no spaces, slashes, ".", "*" or ">": give a subject as subject`)
	}
}

// parseSource reads the setting "source" of an input, and gives nil for none.
func parseSource(input *object) *Source {
	if !input.has("source") {
		return nil
	}
	o := input.child("source")
	service := oneOf(o, "type", "", Postgres, Kafka, JetStream)
	if service == "" {
		return nil
	}
	source := &Source{Endpoint: readEndpoint(o, service), Start: Earliest}
	if service == JetStream {
		source.Subject = o.text("subject", "")
	}
	if service != Postgres {
		source.Start = parseStart(o)
	}
	source.Restates = o.flag("restate")
	checkEndpoint(o, source.Endpoint, "source")
	if source.Subject != "" && !subjectPattern.MatchString(source.Subject) {
		o.fail("subject", `must be a subject such as "orders.eu", "orders.*" or "orders.>"`)
	}
	return source
}

func parseStart(o *object) (start int64) {
	defer recordMeaning(o, "start", &start)
	text := o.text("start", "earliest")
	switch text {
	case "earliest":
		return Earliest
	case "latest":
		return Latest
	}
	at, err := instant.Parser{Unit: instant.Auto, Zone: o.times.Zone}.Read([]byte(text))
	if err != nil {
		o.fail("start", `must be "earliest", "latest" or a time, and %s %v`, fault.Quote(text), err)
	}
	return at.Time
}

// checkSourcedInput refuses the settings of an input that do not go with its source.
func checkSourcedInput(o *object, in *Input) {
	if in.Watermark != nil && in.Watermark.MaxJump != Off {
		o.fail("watermark.max_jump", "cannot go with a source, whose partitions or rows may be far apart in time: use max_future")
	}
	if !in.ReadsTable() {
		return
	}
	switch {
	case in.Format != Plain:
		o.fail("format", "must be left out, since the source reads the table itself")
	case in.IDMode == IDAssigned:
		o.fail("id", "must be left out or name the table's key, by which updates and deletes find their event")
	case in.Revision != "":
		o.fail("revision", "must be left out, since a table's changes come in order")
	case in.IgnoresRepeats:
		o.fail("on_repeat", "must be left out, since an update of a row replaces its event")
	case in.TimesArrivals:
		o.fail("time_default", "must be left out, since each update of a row would give it another time")
	}
}

// checkSourcesMayRestate refuses a source that restates in a job that does not allow it.
func (s *Spec) checkSourcesMayRestate(o *object) {
	for i := range s.Inputs {
		if in := &s.Inputs[i]; in.Source != nil && in.Source.Restates && !s.Restate {
			o.fail(in.Path("source.restate"), `needs a job whose spec has "restate": true`)
		}
	}
}

// CheckKeepsSources refuses a spec whose inputs do not read what this one's do, since it could not go on from their cursors.
func (s *Spec) CheckKeepsSources(next *Spec) error {
	for _, in := range slices.Concat(s.Inputs, next.Inputs) {
		if s.Changes(next, in.Path("source")) {
			return fault.InField(fault.InvalidSpec, in.Path("source"), "cannot be added, removed or changed, since the job has its cursor: "+
				"create a new job, which reads its source from the start")
		}
	}
	return nil
}
