package job

import (
	"fmt"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
)

// account brings the server's count of active memory up to date, under the job's lock.
func (j *Job) account() {
	var size int64
	if j.engine != nil {
		size = j.engine.Bytes()
	}
	j.config.active.Add(size - j.writer.bytes)
	j.writer.bytes = size
}

// maxBytes returns how large the other jobs leave this one's engine room to be.
func (j *Job) maxBytes() int64 {
	if j.config.MaxMemory == 0 {
		return 0
	}
	return max(j.config.MaxMemory-j.config.active.Load()+j.writer.bytes, 1)
}

// maxRows bounds what a commit's changes take on their way to disk. A commit from another
// job cannot be sent in parts, and its rows are bounded by maxBytes.
func (j *Job) maxRows(r *request) int {
	const changeBytes, alwaysRows = 1200, 100_000
	if j.config.MaxMemory == 0 || r.Replayed || r.Kind == engine.Follow {
		return 0
	}
	return int(min(max(j.config.MaxMemory/changeBytes, alwaysRows), engine.MaxChangedRows))
}

func (j *Job) memoryAdvice() string {
	return fmt.Sprintf("advance the watermark, so that events are sealed, or raise the limit of %d MiB with --max-memory",
		j.config.MaxMemory>>20)
}

// refuseForMemory words the refusal of a write that inserts past the limit.
func (j *Job) refuseForMemory() error {
	j.shortAt.Store(j.config.active.Load() + 1)
	return fault.New(fault.Overloaded, "the memory for active events would be over its limit, and nothing was written: %s. "+
		"Retractions and watermarks still work", j.memoryAdvice())
}

// shortOfMemory reports whether inserts are refused, or were and little has been freed since.
func (j *Job) shortOfMemory() bool {
	active, short := j.config.active.Load(), j.shortAt.Load()
	return j.config.MaxMemory > 0 && (active >= j.config.MaxMemory || short > 0 && active+1 >= short-short/16)
}
