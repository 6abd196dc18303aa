package store

import (
	"errors"

	"github.com/errata-stream/errata/internal/rules"
)

// Meta is a job's settings.
type Meta struct {
	Name        string
	Incarnation string // tells this job from others of its name
	Spec        []byte
	Rules       rules.History // nil in a file of format 1
	Origin      Origin
	hashSeed    uint64 // secret, so that no producer can choose IDs that collide
}

// Origin is what a fork replays. It has no Job in a job that is not one.
type Origin struct {
	Job, Incarnation string
	Floor, Through   uint64 // the source's floor and version when it was forked
}

func appendMeta(dst []byte, m *Meta) []byte {
	dst = appendUint(appendBytes(appendBytes(appendBytes(dst, m.Name), m.Incarnation), m.Spec), m.hashSeed)
	o := &m.Origin
	return appendUint(appendUint(appendBytes(appendBytes(dst, o.Job), o.Incarnation), o.Floor), o.Through)
}

func (d *decoder) meta() Meta {
	return Meta{
		Name: string(d.bytes()), Incarnation: string(d.bytes()), Spec: d.bytes(), hashSeed: d.uint(),
		Origin: Origin{Job: string(d.bytes()), Incarnation: string(d.bytes()), Floor: d.uint(), Through: d.uint()},
	}
}

// PutSpec replaces the stored spec.
func (u *Update) PutSpec(spec []byte) {
	u.store.Spec = spec
	u.putMeta(jobKey, appendMeta(nil, &u.store.Meta))
}

func (u *Update) putMeta(key string, payload []byte) {
	u.addStep(func(w *writeTx) error { return w.shelf(metaBucket).put([]byte(key), payload, false) })
}

const cursorsKey = "cursors"

// PutCursors replaces the last versions delivered to the job's sinks, by URL.
func (u *Update) PutCursors(cursors map[string]uint64) {
	var payload []byte
	for url, version := range cursors {
		payload = appendUint(appendBytes(payload, url), version)
	}
	u.putMeta(cursorsKey, payload)
}

// Cursors returns what PutCursors stored.
func (r *Reader) Cursors() (map[string]uint64, error) {
	d, err := r.get(metaBucket, []byte(cursorsKey))
	cursors := map[string]uint64{}
	for d.more() {
		url := string(d.bytes())
		cursors[url] = d.uint()
	}
	return cursors, errors.Join(err, d.err())
}
