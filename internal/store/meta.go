package store

import (
	"cmp"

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
	baseKey        = "base"
	cursorsKey     = "cursors"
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
	// Spec is as it was sent. Update.PutSpec changes it.
	Spec []byte
	// Rules is nil in a file of format 1. Update.PutRules changes it.
	Rules    rules.History
	Origin   Origin
	hashSeed bloom.Seed
}

// Origin is the job that a fork replays. In a job that is not a fork, it is the zero value.
type Origin struct {
	Job, Incarnation string
	// Floor and Through are the source's floor and version when it was forked.
	Floor, Through uint64
}

// appendMeta appends all but the rules, which have a key of their own.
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
	return m, cmp.Or(err, d.Err())
}

// PutSpec replaces the stored spec.
func (u *Update) PutSpec(spec []byte) {
	u.store.Spec = spec
	payload := appendMeta(nil, &u.store.Meta)
	u.addAction(func(w *writeTx) error { return putMeta(w.tx, jobKey, payload) })
}

// PutCursors replaces the last versions that were delivered to the job's sinks, by URL.
func (u *Update) PutCursors(cursors map[string]uint64) {
	var payload []byte
	for url, version := range cursors {
		payload = codec.AppendBytes(payload, url)
		payload = codec.AppendUint(payload, version)
	}
	u.addAction(func(w *writeTx) error { return putMeta(w.tx, cursorsKey, payload) })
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
	cursors := map[string]uint64{}
	d := codec.NewDecoder(payload)
	for d.More() {
		url := d.Text()
		cursors[url] = d.Uint()
	}
	return cursors, d.Err()
}
