package aggregate_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/aggregate"
)

// calls counts what the engine asks of a function.
type calls struct{ created, added atomic.Int64 }

// countedSketch is a sketch that counts its calls.
type countedSketch struct {
	sketch
	calls *calls
}

func (s *countedSketch) Reset() { s.sketch = sketch{} }
func (s *countedSketch) Merge(later aggregate.Accumulator) {
	s.sketch.Merge(&later.(*countedSketch).sketch)
}

func (s *countedSketch) Add(args aggregate.Args) {
	s.calls.added.Add(1)
	s.sketch.Add(args)
}

func TestASketchCostsFewStatesAndFewAdds(t *testing.T) {
	const events, retractions = 40_000, 10
	var counted calls
	definition := functions["sketch"]
	definition.New = func() aggregate.Accumulator {
		counted.created.Add(1)
		return &countedSketch{calls: &counted}
	}
	db := open(t, t.TempDir(), errata.Options{Aggregates: []aggregate.Definition{definition}})
	j := create(t, db, "j", strings.Replace(setSpec, "set@1", "sketch@1", 1))
	batch := make([]event, events)
	for i := range batch {
		batch[i] = event{ID: fmt.Sprint(i), Time: int64(i % 3600), Value: int64(i)}
	}
	put(t, j, batch)

	counted.added.Store(0)
	for i := range retractions {
		put(t, j, event{ID: fmt.Sprint(i * 3001), Op: "retract"})
	}
	if perRetraction := counted.added.Load() / retractions; perRetraction > events/5 {
		t.Errorf("a retraction adds %d of %d events again", perRetraction, events)
	}
	// The engine's estimate of memory allows for one state in 512 events, and one for each result.
	if states := counted.created.Load(); states > events/512+retractions {
		t.Errorf("%d events took %d states", events, states)
	}
	t.Logf("%d adds for each retraction, and %d states", counted.added.Load()/retractions, counted.created.Load())

	counted.added.Store(0)
	put(t, j, event{ID: "new", Time: 1800, Value: 1})
	if added := counted.added.Load(); added != 1 {
		t.Errorf("a new event takes %d adds", added)
	}
}
