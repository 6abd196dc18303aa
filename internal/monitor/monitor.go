// Package monitor is what jobs report about themselves. Package metrics turns it into
// Prometheus series; this package keeps that dependency out of the library.
package monitor

import "time"

// Monitor takes the reports of all the jobs of one data folder.
type Monitor interface {
	// AddJob starts a job's reports. outcomes names what can become of a line. The monitor may
	// call read at any time, and read does not block.
	AddJob(name string, outcomes []string, read func() Gauges) Job
	// WatchMemory is given a function that returns the bytes of all active state, and their limit or 0.
	WatchMemory(active func() int64, limit int64)
	// WatchDisk is given the path of the data folder, if there is one.
	WatchDisk(path string)
	// ShowZoneRules is given the version of the time zone rules that jobs take.
	ShowZoneRules(version string)
}

// Job takes the reports of one job.
type Job interface {
	// Committed reports a durable group of commits. lines counts their lines by outcome.
	Committed(commits int, lines []int, took time.Duration)
	// Checkpointed reports a checkpoint.
	Checkpointed(took time.Duration)
	// Remove ends the job's reports.
	Remove()
}

// Gauges is how a job stands at one moment.
type Gauges struct {
	InService bool
	Version   uint64
	// Watermark is in milliseconds, or instant.None.
	Watermark                        int64
	ActiveEvents, SealedEvents       uint64
	OpenRows, ClosingRows, FinalRows uint64
	Subscribers                      int
	// SubscriberLag is how many commits the slowest subscriber is behind.
	SubscriberLag uint64
	DiskBytes     int64
	Inputs        []Input
	Sinks         []Connection
}

// Input is how one input of a job stands.
type Input struct {
	Name      string
	Watermark int64
	// LagUnit is "" if the input's events are posted, and it then has no Connection.
	LagUnit LagUnit
	Connection
}

// LagUnit is what the lag of an input counts.
type LagUnit string

// The units of lag.
const (
	Commits LagUnit = "commits"
	Records LagUnit = "records"
	Bytes   LagUnit = "bytes"
)

// Connection is how one source, chain or sink of a job stands.
type Connection struct {
	Lag, Failures   uint64
	Failing, Paused bool
	// FailedAt is zero if no attempt has failed.
	FailedAt time.Time
}

// None is a Monitor, and a Job, that ignores every report.
type None struct{}

func (None) AddJob(string, []string, func() Gauges) Job { return None{} }
func (None) WatchMemory(func() int64, int64)            {}
func (None) WatchDisk(string)                           {}
func (None) ShowZoneRules(string)                       {}
func (None) Committed(int, []int, time.Duration)        {}
func (None) Checkpointed(time.Duration)                 {}
func (None) Remove()                                    {}
