package job

import (
	"cmp"
	"log/slog"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/webhooks"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/monitor"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/spill"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/webhook"
	"github.com/errata-stream/errata/internal/writer"
	"github.com/errata-stream/errata/internal/zone"
)

// Config is what the jobs of a data folder share.
type Config struct {
	Log *slog.Logger
	// Metrics is what the jobs report to. It may be nil.
	Metrics  monitor.Monitor
	Webhooks webhook.Client
	// Services has the connections that specs may name.
	Services map[string]connect.Service
	// MaxMemory is the bytes at which the jobs' state moves to disk, or 0 for no limit.
	MaxMemory int64
	// Zones is the time zone rules, or nil for the embedded ones.
	Zones *zone.Database
	// Faults makes steps of storage fail, in tests. It may be nil.
	Faults store.Faults
	// Cluster is nil on a single server.
	Cluster Cluster
	// Functions holds the registered aggregates that specs may name. It is nil if there are none.
	Functions *function.Registry

	// edition is what jobs are upgraded to. It is rules.Current, unless a test makes old data.
	edition rules.Edition
	// sizes are those of cold state. If a test sets them, even small engines spill while they are built.
	sizes  cold.Sizes
	memory *spill.Budget
}

// withDefaults returns a copy in which nothing is left to fill in.
func (c Config) withDefaults() *Config {
	c.Metrics = cmp.Or[monitor.Monitor](c.Metrics, monitor.None{})
	c.Zones = cmp.Or(c.Zones, zone.Embedded())
	c.edition = cmp.Or(c.edition, rules.Current)
	c.memory = spill.NewBudget(c.MaxMemory)
	if c.sizes != (cold.Sizes{}) {
		c.memory.Sizes = c.sizes
		c.memory.MinBuildBytes = 0
	}
	return &c
}

// ParseSpec reads the spec of a new job.
func (c *Config) ParseSpec(text []byte) (*spec.Spec, error) {
	return spec.ParseNew(text, c.edition, c.Zones, c.Functions)
}

func (c *Config) forWriter(job string) writer.Config {
	config := writer.Config{Log: c.Log, Memory: c.memory, Edition: c.edition, Zones: c.Zones, Functions: c.Functions}
	if c.Cluster != nil {
		config.RemotePin = func() uint64 { return c.Cluster.PinnedVersion(job) }
	}
	return config
}

func (c *Config) services() connect.Services {
	return connect.Services{Webhooks: webhooks.Kind{Client: c.Webhooks}, Named: c.Services}
}
