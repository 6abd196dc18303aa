package store

import (
	"fmt"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/store/kv"
	"github.com/errata-stream/errata/internal/store/record"
	"github.com/errata-stream/errata/internal/zone"
)

func appendRules(dst []byte, history rules.History) []byte {
	dst = codec.AppendLen(dst, len(history))
	for _, r := range history {
		dst = codec.AppendUint(dst, uint64(r.Edition))
		dst = codec.AppendBytes(dst, r.Zone.Name)
		dst = codec.AppendBytes(dst, r.Zone.Version)
		dst = codec.AppendBytes(dst, r.Zone.Data)
		dst = codec.AppendUint(dst, r.After)
		dst = codec.AppendUint(dst, r.FirstSeq)
		dst = codec.AppendBool(dst, r.Corrected)
		dst = codec.AppendInt(dst, r.CalendarFrom)
		dst = codec.AppendInt(dst, r.SealedThrough)
	}
	for _, r := range history {
		if r.KeyZones != nil {
			dst = codec.AppendBytes(dst, r.KeyZones.Archive())
		}
	}
	return dst
}

func decodeRules(payload []byte) (history rules.History, err error) {
	d := codec.NewDecoder(payload)
	for range d.Count() {
		edition := d.Uint()
		if edition > uint64(rules.Current) {
			return nil, fmt.Errorf("the job has run under edition %d of the rules, and this server knows edition %d: %w",
				edition, rules.Current, ErrNewerFormat)
		}
		r := rules.Rules{Edition: rules.Edition(edition)}
		r.Zone, err = zone.New(d.Text(), zone.Version(d.Bytes()), d.Bytes())
		if err != nil {
			return nil, kv.Damaged("the job's zone rules do not read: %v", err)
		}
		r.After = d.Uint()
		r.FirstSeq = d.Uint()
		r.Corrected = d.Bool()
		r.CalendarFrom = d.Int()
		r.SealedThrough = d.Int()
		history = append(history, r)
	}
	for i := 0; i < len(history) && d.More(); i++ {
		history[i].KeyZones, err = zone.Unpack(d.Text())
		if err != nil {
			return nil, kv.Damaged("the zone rules of the job's keys do not read: %v", err)
		}
	}
	if len(history) == 0 || history[0].CalendarFrom != instant.None {
		return nil, kv.Damaged("the job's rules have no start")
	}
	return history, d.Err()
}

// loadRules returns nil for a job that still has the rules of format 1, which were not recorded.
func loadRules(tx kv.Tx) (rules.History, error) {
	payload, err := getMeta(tx, rulesKey)
	if err != nil || len(payload) == 0 {
		return nil, err
	}
	return decodeRules(payload)
}

// PutRules replaces the stored rules.
func (u *Update) PutRules(history rules.History) {
	u.store.Rules = history
	u.addAction(func(w *writeTx) error { return putRules(w.tx, history) })
}

func putRules(tx kv.Tx, history rules.History) error {
	return listIn(tx, metaBucket).Put([]byte(rulesKey), appendRules(nil, history), record.S2)
}
