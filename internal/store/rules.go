package store

import (
	"fmt"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/zone"
)

const rulesKey = "rules"

func appendRules(dst []byte, history rules.History) []byte {
	dst = appendLen(dst, len(history))
	for _, r := range history {
		dst = appendUint(dst, uint64(r.Edition))
		dst = appendBytes(dst, r.Zone.Name)
		dst = appendBytes(dst, r.Zone.Version)
		dst = appendBytes(dst, r.Zone.Data)
		dst = appendUint(dst, r.After)
		dst = appendUint(dst, r.FirstSeq)
		dst = appendBool(dst, r.Corrected)
		dst = appendInt(dst, r.CalendarFrom)
		dst = appendInt(dst, r.SealedThrough)
	}
	return dst
}

func decodeRules(payload []byte) (history rules.History, err error) {
	d := decoder{rest: payload}
	for range d.count() {
		edition := d.uint()
		if edition > uint64(rules.Current) {
			return nil, fmt.Errorf("the job has run under edition %d of the rules, and this server knows edition %d: %w",
				edition, rules.Current, ErrNewerFormat)
		}
		r := rules.Rules{Edition: rules.Edition(edition)}
		r.Zone, err = zone.New(string(d.bytes()), zone.Version(d.bytes()), d.bytes())
		if err != nil {
			return nil, damaged("the job's zone rules do not read: %v", err)
		}
		r.After = d.uint()
		r.FirstSeq = d.uint()
		r.Corrected = d.uint() != 0
		r.CalendarFrom = d.int()
		r.SealedThrough = d.int()
		history = append(history, r)
	}
	if len(history) == 0 || history[0].CalendarFrom != instant.None {
		return nil, damaged("the job's rules have no start")
	}
	return history, d.err()
}

// loadRules returns nil for a file of format 1, which records no rules.
func (r *Reader) loadRules() (rules.History, error) {
	d, err := r.get(metaBucket, []byte(rulesKey))
	if err != nil || !d.more() {
		return nil, err
	}
	return decodeRules(d.rest)
}

// PutRules replaces the stored rules. That gives the file the current format, so that no
// server which would ignore them opens it.
func (u *Update) PutRules(history rules.History) {
	u.store.Rules = history
	u.addStep(func(w *writeTx) error { return putRules(w.shelf(metaBucket), history) })
}

func putRules(meta shelf, history rules.History) error {
	if err := meta.put([]byte(formatKey), appendUint(nil, Format), false); err != nil {
		return err
	}
	return meta.put([]byte(rulesKey), appendRules(nil, history), true)
}
