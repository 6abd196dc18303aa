package writer

import (
	"fmt"
	"testing"
)

// A row costs more to seal than an event does, and here each event is a row.
func TestSealingKeepsUpWithSmallRows(t *testing.T) {
	const rounds, lines, windowMs = 12, 3000, 10_000
	f := newFixture(t, tumbling, nil)
	var writes []*Write
	for round := range int64(rounds) {
		batch := make([]string, lines)
		for i := range batch {
			batch[i] = fmt.Sprintf(`{"id":"%d-%d","k":%d,"time":%d}`, round, i, i, round*windowMs)
		}
		writes = append(writes, f.batch(batch...), advance((round+1)*windowMs))
	}
	var mostEvents int
	// The writes are all made within one call, so the writer has no pause for sealing.
	check(t, f.onWriter(func(l *loop) error {
		for _, write := range writes {
			l.write(newRequest(t.Context(), write))
			mostEvents = max(mostEvents, l.job.engine.HotEvents())
		}
		return nil
	}))
	if mostEvents < lines || mostEvents > 3*lines {
		t.Errorf("with %d events in each window, memory had up to %d", lines, mostEvents)
	}
}
