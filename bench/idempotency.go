package main

// idempotency measures what an Idempotency-Key on every write costs. Each run is a pair, with
// keys and without, and the pairs take turns at which comes first. The machine's speed drifts, so
// the ratio is taken within each pair.
func (b *bench) idempotency() error {
	w, path, err := b.prepare(tumbling)
	if err != nil {
		return err
	}
	loads := []struct {
		name   string
		ingest func(*server) (float64, error)
	}{
		{"batches", func(s *server) (float64, error) { return b.ingest(s, w, path) }},
		{"single events", (*server).ingestSingles},
	}
	keysFirst := false
	_, err = b.repeat(func(f *figures) error {
		keysFirst = !keysFirst
		for _, load := range loads {
			rates := map[bool]float64{}
			for _, sendsKeys := range []bool{keysFirst, !keysFirst} {
				err := b.withJob(w.spec(), func(s *server) (err error) {
					s.sendsKeys = sendsKeys
					rates[sendsKeys], err = load.ingest(s)
					return err
				})
				if err != nil {
					return err
				}
			}
			f.add(load.name+" without keys, events/s", rates[false])
			f.add(load.name+" with keys, events/s", rates[true])
			f.add(load.name+", with keys / without", rates[true]/rates[false])
		}
		return nil
	})
	return err
}
