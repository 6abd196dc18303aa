package job

import (
	"context"
	"sync"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
)

// cacheTime is how long what one page of a listing built is kept for the next.
const cacheTime = time.Minute

// pastEngine is the engine of an earlier version. There is one at a time, which
// bounds the memory that reading the past takes.
type pastEngine struct {
	mu     sync.Mutex
	engine *engine.Engine
	expiry *time.Timer
}

// at runs read on the engine of a version, or of the latest one for nil.
func (j *Job) at(ctx context.Context, version *uint64, read func(*engine.Engine) error) error {
	served := false
	err := j.locked(func(e *engine.Engine) error {
		if err := ctx.Err(); err != nil { // it may have waited long
			return err
		}
		now := e.Status().Version
		if served = version == nil || *version == now; served {
			return read(e)
		} else if *version > now {
			return fault.InField(fault.InvalidRequest, "as_of", "there is no version %d yet: the latest is %d", *version, now)
		} else if floor := e.Status().Floor; *version < floor {
			return fault.InField(fault.CursorExpired, "as_of", "retention has deleted version %d: the earliest is %d", *version, floor)
		}
		return nil
	})
	if served || err != nil {
		return err
	}
	p := &j.past
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.engine == nil || p.engine.Status().Version != *version {
		p.engine = nil
		e, err := j.engineAt(ctx, *version)
		if err != nil {
			return err
		}
		p.engine = e
	}
	if p.expiry != nil {
		p.expiry.Stop()
	}
	p.expiry = time.AfterFunc(cacheTime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.engine = nil
	})
	return read(p.engine)
}
