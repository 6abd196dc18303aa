package job

import (
	"sync/atomic"
	"testing"

	"github.com/errata-stream/errata/internal/task"
)

// A job serves requests from the moment that its load ends, so its task must be known before that.
func TestAJobKnowsItsLastTaskBeforeItIsRecovered(t *testing.T) {
	for _, state := range []task.State{task.Running, task.Done} {
		t.Run(string(state), func(t *testing.T) {
			d := newFolder(t)
			j := d.newJob("j", tens(""))
			j.post(reading("a", "x", 1, 1))
			record := `{"kind": "erase", "state": "` + state + `", "request": {"erase": {"ids": ["a"]}}}`
			check(t, j.writer.PutTask(t.Context(), []byte(record)))
			check(t, d.Close())

			var reads atomic.Int64
			reached, release := make(chan struct{}), make(chan struct{})
			config := *d.config
			config.Faults = func(step string) error {
				if step == "read" && reads.Add(1) == 2 { // The first read opens the file.
					close(reached)
					<-release
				}
				return nil
			}
			var err error
			d.Registry, err = Open(d.dir, config)
			check(t, err)
			<-reached
			runner := d.jobs.find("j").Tasks()
			whileLoading := runner.Status()
			close(release)
			if whileLoading == nil {
				t.Fatal("the job has no task while it loads")
			}
			equal(t, "the state while the job loads", whileLoading.State, state)
			check(t, runner.Wait(t.Context()))
			equal(t, "the state at the end", runner.Status().State, task.Done)
		})
	}
}
