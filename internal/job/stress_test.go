package job

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/writer"
)

var stressRounds = flag.Int("stress", 15, "writes of each client in the tests of concurrency")

// crowd is clients that share one job, whose commits fail now and then.
type crowd struct {
	*fixture
	clock    atomic.Int64 // event time
	versions sync.Map     // that were acknowledged
}

// hasFailed reports whether the job is out of service for good.
func (c *crowd) hasFailed() bool { return c.writer.Head().Condition.IsLasting() }

// send repeats a write until it is answered, and then reuses its memory as the server does.
func (c *crowd) send(text []byte, key string, dry bool) *writer.Receipt {
	for {
		body := bytes.Clone(text)
		batch, _ := c.Settings().NewReader().Input(len(text)%2).ReadBatch(body, true)
		w := &writer.Write{Command: engine.Command{Kind: engine.Batch, Lines: batch.Lines, DryRun: dry}, IdempotencyKey: key}
		receipt, err := c.Submit(c.t.Context(), w)
		if err == nil {
			clear(body)
			clear(batch.Lines)
			return receipt
		}
		if c.hasFailed() || fault.From(err).Code != fault.Unavailable {
			c.t.Error(err)
			return new(writer.Receipt)
		}
	}
}

func (c *crowd) write(client int) {
	random := rand.New(rand.NewPCG(7, uint64(client)))
	for n := range *stressRounds {
		var text []byte
		now := c.clock.Add(200)
		for range 1 + random.IntN(60) {
			id := fmt.Sprint(random.IntN(300))
			switch random.IntN(8) {
			case 0:
				text = fmt.Appendf(text, `{"_op":"retract","id":%q}`+"\n", id)
				continue
			case 1, 2, 3, 4:
				id = fmt.Sprintf("%x", random.Uint64())
			}
			text = fmt.Appendf(text, `{"id":%q,"k":"k%d","time":%d,"v":1}`+"\n", id, random.IntN(20), now-random.Int64N(1500))
		}
		if random.IntN(4) == 0 {
			c.send(text, "", true)
		}
		receipt := c.send(text, fmt.Sprint(client, "-", n), false)
		if _, twice := c.versions.LoadOrStore(receipt.Version, true); twice {
			c.t.Errorf("version %d was acknowledged twice", receipt.Version)
		}
	}
}

// repeatUntil runs a request again and again. It may meet a failed commit, or retention.
func (c *crowd) repeatUntil(stop <-chan struct{}, request func() error) {
	for {
		_, news, _ := c.Reader().Watch()
		if err := request(); err != nil {
			if code := fault.From(err).Code; c.hasFailed() ||
				code != fault.Unavailable && code != fault.CursorExpired && code != fault.NotFound && code != fault.UnknownJob {
				c.t.Error(err)
				return
			}
		}
		select {
		case <-news:
		case <-stop:
			return
		}
	}
}

func TestEverythingAtOnce(t *testing.T) {
	const clients = 4
	for name, source := range historySpecs {
		t.Run(name, func(t *testing.T) {
			var failing atomic.Bool
			var steps atomic.Int64
			c := &crowd{fixture: newFixtureWith(t, source, Config{Faults: func(step string) error {
				if step != "read" && step != "open" && failing.Load() && steps.Add(1)%41 == 0 {
					return syscall.EIO
				}
				return nil
			}})}
			failing.Store(true)
			var writers, others sync.WaitGroup
			var exports [][]byte
			stop := make(chan struct{})
			for _, request := range []func() error{
				func() error { _, err := c.Checkpoint(); return err },
				func() error { _, err := readEverything(c.Job); return err },
				func() error { _, _, err := c.Reader().EventHistory(t.Context(), "7", 0, 100); return err },
				func() error {
					export, err := exportOf(c.Job)
					if err == nil && len(exports) < 3 && c.clock.Load() > int64(4000*len(exports)) {
						exports = append(exports, export)
					}
					return err
				},
			} {
				others.Go(func() { c.repeatUntil(stop, request) })
			}
			for client := range clients {
				writers.Go(func() { c.write(client) })
			}
			writers.Wait()
			close(stop)
			others.Wait()
			failing.Store(false)
			if c.Reader().Floor() == 0 { // or a repeat may have outlived its idempotency key
				equal(t, "versions", c.status().Version, uint64(clients**stressRounds))
			}
			for i, export := range exports {
				equal(t, "an export of an import", bytes.Equal(c.imported(fmt.Sprint("copy", i), export).export(), export), true)
			}
			want := c.everything()
			c.crash()
			c.verify()
			equal(t, "after a restart", c.everything(), want)
		})
	}
}

func TestDeleteAnswersEveryRequest(t *testing.T) {
	for range 3 {
		f := newFixture(t, historySpecs["retained"])
		var clients sync.WaitGroup
		var next atomic.Int64
		busy := make(chan struct{})
		write := func() error {
			n := next.Add(1)
			if n == 20 {
				close(busy)
			}
			w, _ := seededWrite(f.Job, int(n), 10)
			_, err := f.Submit(t.Context(), w)
			return err
		}
		for _, request := range []func() error{
			write, write, write,
			func() error { _, err := f.Checkpoint(); return err },
			func() error { _, err := exportOf(f.Job); return err },
		} {
			clients.Go(func() {
				err := request()
				for err == nil {
					err = request()
				}
				if code := fault.From(err).Code; code != fault.UnknownJob && code != fault.Unavailable {
					t.Error(err)
				}
			})
		}
		<-busy
		check(t, f.registry.Delete("j"))
		clients.Wait()
		equal(t, "active memory", f.registry.config.memory.Used(), 0)
	}
}

// Each ID is sent again while its part of the index is recent, frozen, stored or being merged.
func TestTheIndexMissesNoSealedID(t *testing.T) {
	const clients, lines = 3, 40
	f := newFixture(t, `{"input":{"key":"k","time_unit":"ms","watermark":{"delay":"0s"}},"window":{"type":"tumbling","size":"1ms"}}`)
	var clock atomic.Int64
	var writers, checkpoints sync.WaitGroup
	stop := make(chan struct{})
	checkpoints.Go(func() {
		(&crowd{fixture: f}).repeatUntil(stop, func() error { _, err := f.Checkpoint(); return err })
	})
	for client := range uint64(clients) {
		writers.Go(func() {
			random := rand.New(rand.NewPCG(3, client))
			var accepted []string
			for range *stressRounds {
				var texts, fresh []string
				at := clock.Add(10)
				for range lines {
					fresh = append(fresh, fmt.Sprintf("%x", random.Uint64()))
					texts = append(texts, put(fresh[len(fresh)-1], "x", at))
				}
				for i := 0; i < lines && len(accepted) > 0; i++ {
					texts = append(texts, put(accepted[len(accepted)-1-random.IntN(min(len(accepted), 1<<(i%12)))], "x", at))
				}
				receipt, err := f.Submit(t.Context(), f.batch(texts...))
				if err != nil || receipt.Lines[engine.Inserted] > lines {
					t.Error(receipt, err)
					return
				}
				if receipt.Lines[engine.Inserted] == lines { // or another client made them late
					accepted = append(accepted, fresh...)
				}
			}
		})
	}
	writers.Wait()
	close(stop)
	checkpoints.Wait()
	f.verify()
}
