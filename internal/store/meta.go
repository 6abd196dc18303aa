package store

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/store/bloom"
	"github.com/errata-stream/errata/internal/store/kv"
	"github.com/errata-stream/errata/internal/store/record"
)

// The keys of the meta bucket.
const (
	formatKey      = "format"
	jobKey         = "job"
	rulesKey       = "rules"
	lineageKey     = "lineage"
	sinksKey       = "sinks-incarnation"
	taskKey        = "task"
	baseKey        = "base"
	cursorsKey     = "cursors"
	pausedKey      = "paused"
	indexedKey     = "indexed"
	keysIndexedKey = "keys-indexed"
	markKey        = "mark"
)

// getMeta returns the payload under a key of the meta bucket, or nil.
func getMeta(tx kv.Tx, key string) ([]byte, error) { return listIn(tx, metaBucket).Get([]byte(key)) }

// getMetaUint returns the number under a key of the meta bucket, or 0.
func getMetaUint(tx kv.Tx, key string) (uint64, error) {
	payload, err := getMeta(tx, key)
	return codec.NewDecoder(payload).Uint(), err
}

// putMeta sets the payload under a key of the meta bucket, uncompressed.
func putMeta(tx kv.Tx, key string, payload []byte) error {
	return listIn(tx, metaBucket).Put([]byte(key), payload, record.Plain)
}

// Meta is a job's settings.
type Meta struct {
	Name string
	// Incarnation tells this job from others that had or will have its name.
	Incarnation string
	// SinkIncarnation is what the job's sinks call it. That is Incarnation, unless they were imported with the job.
	SinkIncarnation string
	// Spec is as it was sent. Update.PutSpec changes it.
	Spec []byte
	// Paused names the sources and sinks that are paused. Update.PutPaused changes it.
	Paused []string
	// TaskAtOpen is the record of the last long task that the file had when it was opened, or nil.
	TaskAtOpen []byte
	// Rules is nil in a file of format 1. Update.PutRules changes it.
	Rules    rules.History
	Origin   Origin
	Lineage  Lineage
	hashSeed bloom.Seed
}

// Origin is the job that a fork replays. In a job that is not a fork, it is the zero value.
type Origin struct {
	Job, Incarnation string
	// Floor and Through are the source's floor and version when it was forked.
	Floor, Through uint64
}

// appendMeta appends all that has no key of its own.
func appendMeta(dst []byte, m *Meta) []byte {
	dst = codec.AppendBytes(dst, m.Name)
	dst = codec.AppendBytes(dst, m.Incarnation)
	dst = codec.AppendBytes(dst, m.Spec)
	dst = codec.AppendUint(dst, uint64(m.hashSeed))
	dst = codec.AppendBytes(dst, m.Origin.Job)
	dst = codec.AppendBytes(dst, m.Origin.Incarnation)
	dst = codec.AppendUint(dst, m.Origin.Floor)
	return codec.AppendUint(dst, m.Origin.Through)
}

func loadMeta(tx kv.Tx) (Meta, error) {
	payload, err := getMeta(tx, jobKey)
	if err != nil {
		return Meta{}, err
	}
	d := codec.NewDecoder(payload)
	m := Meta{
		Name:        d.Text(),
		Incarnation: d.Text(),
		Spec:        d.Bytes(),
		hashSeed:    bloom.Seed(d.Uint()),
		Origin:      Origin{Job: d.Text(), Incarnation: d.Text(), Floor: d.Uint(), Through: d.Uint()},
	}
	m.Rules, err = loadRules(tx)
	if err != nil {
		return m, err
	}
	imported, sinksErr := getMeta(tx, sinksKey)
	m.SinkIncarnation = cmp.Or(string(imported), m.Incarnation)
	paused, pausedErr := getMeta(tx, pausedKey)
	if paused != nil {
		m.Paused = codec.NewDecoder(paused).Strings()
	}
	task, taskErr := getMeta(tx, taskKey)
	m.TaskAtOpen = bytes.Clone(task)
	m.Lineage, err = loadLineage(tx)
	return m, cmp.Or(sinksErr, pausedErr, taskErr, err, d.Err())
}

// PutSpec replaces the stored spec.
func (u *Update) PutSpec(spec []byte) {
	u.store.Spec = spec
	payload := appendMeta(nil, &u.store.Meta)
	u.addAction(func(w *writeTx) error { return putMeta(w.tx, jobKey, payload) })
}

// PutPaused replaces the names of the sources and sinks that are paused.
func (u *Update) PutPaused(names []string) {
	u.store.Paused = names
	payload := codec.AppendStrings(nil, names)
	u.addAction(func(w *writeTx) error { return putMeta(w.tx, pausedKey, payload) })
}

// PutCursors replaces the last versions that were delivered to the job's sinks, by their IDs.
func (u *Update) PutCursors(cursors map[string]uint64) {
	payload := appendCursors(nil, cursors)
	u.addAction(func(w *writeTx) error { return putMeta(w.tx, cursorsKey, payload) })
}

func appendCursors(dst []byte, cursors map[string]uint64) []byte {
	for _, id := range slices.Sorted(maps.Keys(cursors)) {
		dst = codec.AppendBytes(dst, id)
		dst = codec.AppendUint(dst, cursors[id])
	}
	return dst
}

// Cursors returns what PutCursors stored.
func (r *Reader) Cursors() (map[string]uint64, error) {
	if err := r.begin(); err != nil {
		return nil, err
	}
	payload, err := getMeta(r.tx, cursorsKey)
	if err != nil {
		return nil, err
	}
	return decodeCursors(codec.NewDecoder(payload))
}

func decodeCursors(d *codec.Decoder) (map[string]uint64, error) {
	cursors := map[string]uint64{}
	for d.More() {
		id := d.Text()
		cursors[id] = d.Uint()
	}
	return cursors, d.Err()
}

// PutTask replaces the record of the job's last long task.
func (u *Update) PutTask(task []byte) {
	u.addAction(func(w *writeTx) error { return putMeta(w.tx, taskKey, task) })
}
