package job

import (
	"fmt"
	"slices"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

// waitingFor says what holds the watermark back.
func waitingFor(j *Job, s *Status) string {
	if s.Fork != nil && !s.Fork.Done {
		return fmt.Sprintf("the replay of job %s, at version %d of %d", s.Fork.Job, s.Version, s.Fork.Through)
	}
	i := slices.IndexFunc(s.Inputs, func(in InputStatus) bool { return in.Holds })
	if i < 0 && writer.HighestAllowed(s.Spec, &s.State) == instant.None {
		return "the first event"
	}
	if i < 0 {
		return "the clock: every input is idle, so the watermark moves at its pace"
	}
	words := inputWaitsFor(j.Name(), &s.Inputs[i])
	if join := s.Spec.Join; join != nil && join.After > 0 {
		words += fmt.Sprintf(". The join's after holds the job's watermark back by %s more", instant.FormatDuration(join.After))
	}
	if s.Spec.Named() {
		return "input " + s.Inputs[i].Name + ", which waits for " + words
	}
	return words
}

// feedWaitsFor says what holds up an input that has a source or a chain, or returns "" if it is like any other.
func feedWaitsFor(s *InputStatus) string {
	upstream := "job " + s.From
	if s.From == "" {
		upstream = "the " + s.Settings.Source.String()
	}
	switch feed := s.Feed; {
	case feed.IsPaused:
		return upstream + ", whose reading is paused"
	case feed.Problem != nil:
		return upstream + ", which cannot be read: " + feed.Problem.Error()
	case s.From != "" && feed.Lag > 0:
		return fmt.Sprintf("%d more commits of %s", feed.Lag, upstream)
	case s.From != "":
		return fmt.Sprintf("the watermark of %s, less that job's lateness", upstream)
	case feed.State == connect.Copying:
		return "the end of the copy of " + upstream
	case s.Source == nil && s.Settings.ReadsTable():
		return "the start of the copy of " + upstream + ", which waits for the database's open transactions"
	case s.Source == nil:
		return upstream + ", which has yet to answer"
	case s.Settings.Watermark == nil || len(s.Source.Partitions) == 1:
		return ""
	}
	return partitionWaitsFor(s)
}

// partitionWaitsFor names the partition that holds an input's watermark back, or returns "" if all are idle.
func partitionWaitsFor(s *InputStatus) string {
	slowest := -1
	for i, p := range s.Source.Partitions {
		if !s.IsPartitionIdle(i) && (slowest < 0 || p.Highest < s.Source.Partitions[slowest].Highest) {
			slowest = i
		}
	}
	switch {
	case slowest < 0:
		return ""
	case s.PartitionLag(slowest) > 0:
		return fmt.Sprintf("partition %d, which is the furthest behind in time and has %d more records", slowest, s.PartitionLag(slowest))
	case s.Settings.Watermark.Idle == spec.Off:
		return fmt.Sprintf("a later event in partition %d, which has no more records: set %s so that a quiet partition holds nothing back",
			slowest, s.Settings.Path("watermark.idle"))
	}
	return fmt.Sprintf("a later event in partition %d, or for it to be idle after %s", slowest, instant.FormatDuration(s.Settings.Watermark.Idle))
}

func inputWaitsFor(job string, s *InputStatus) string {
	if s.Feed != nil {
		if words := feedWaitsFor(s); words != "" {
			return words
		}
	}
	in := s.Settings
	auto := in.Watermark
	switch {
	case auto == nil:
		return fmt.Sprintf("a request to POST /v1/jobs/%s/watermark: the job has no %s, "+
			"so events do not move its watermark", job, in.Path("watermark.delay"))
	case s.Watermark == instant.None:
		return "the first event"
	}
	words := fmt.Sprintf("an event later than %s: the watermark stays %s behind the highest time",
		instant.Format(s.Watermark+auto.Delay), instant.FormatDuration(auto.Delay))
	if s.Highest > s.Watermark+auto.Delay {
		words += ", and behind the server's clock"
	}
	if auto.Idle != spec.Off {
		words += fmt.Sprintf("; after %s without an event it is idle, and holds nothing back", instant.FormatDuration(auto.Idle))
	}
	return words
}
