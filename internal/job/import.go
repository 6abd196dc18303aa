package job

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// importer is an export whose spec has been read, and whose history has not.
type importer struct {
	export *store.Import
	spec   *spec.Spec
	config *Config
}

func beginImport(from io.Reader, config *Config, keepSinks bool) (*importer, error) {
	export, err := store.BeginImport(from, time.Now().UnixMilli())
	if err != nil {
		return nil, err
	}
	s, err := journal.ParseStored(export.Spec, export.Rules, config.Functions)
	if _, unregistered := errors.AsType[*spec.UnregisteredError](err); unregistered {
		return nil, err
	}
	if err != nil || len(s.Sinks) > 0 && export.Sinks == nil {
		return nil, store.BadExport("its spec does not read")
	}
	if export.Sinks != nil && !keepSinks {
		export.Sinks = nil
		s, err = journal.ParseStored(s.WithoutSinks(), export.Rules, config.Functions)
	}
	if err != nil {
		return nil, err
	}
	return &importer{export: export, spec: s, config: config}, config.services().CheckSinks(s, nil)
}

// fill gives a draft the export's history, and what follows from that: the ID index and the checkpoints.
func (im *importer) fill(ctx context.Context, draft store.File) (err error) {
	s, err := store.Open(draft)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := im.export.Fill(s); err != nil {
		return err
	}
	specs, err := journal.LoadSpecs(&s.Meta, im.config.Functions)
	if err != nil {
		return err
	}
	return journal.Reindex(ctx, s, specs, im.config.memory)
}

// importFault words a failure of fill. A draft has nothing but the export, so damage is the export's.
func importFault(err error) error {
	_, panicked := errors.AsType[*store.PanicError](err)
	if panicked || errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrTrimmed) || errors.Is(err, store.ErrNewerFormat) {
		return store.BadExport("its parts do not agree with each other")
	}
	if _, unregistered := errors.AsType[*spec.UnregisteredError](err); unregistered {
		return err
	}
	if fault.From(err).Code == fault.Internal && !errors.Is(err, context.Canceled) {
		return writer.StorageFault(err)
	}
	return err
}
