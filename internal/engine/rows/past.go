package rows

import (
	"cmp"
	"slices"

	"github.com/tidwall/btree"

	"github.com/errata-stream/errata/internal/row"
)

// past lets a reader go through the rows of one version, a page at a time, while later commands
// change them. No row is copied in advance. Instead, while some version is watched, each row is
// saved before its first change. The rows of that version are then the current ones, with the
// saved ones in place of those that have changed.
//
// An epoch is the time from the start of one watch to that of the next. A row is saved at most once
// in each. So a watched version has a row as it was first saved in that watch's epoch or a later one.
type past struct {
	// watches are in the order of their epochs, and the last one's is epoch unless it has ended.
	watches []watch
	epoch   uint32
	saved   *btree.BTreeG[savedRow]
	bytes   int64
}

// watch is a version whose rows can be read.
type watch struct {
	version uint64
	epoch   uint32
	// lastEnd is no earlier than the end of any of its rows. Rows that end later need not be saved,
	// and those are most of the new ones.
	lastEnd int64
}

// savedRow is a row as it was when an epoch began. Its phase is row.Absent if it did not exist.
type savedRow struct {
	row.Identity
	epoch uint32
	row.Image
}

func (r *savedRow) bytes() int64 { return int64(160 + len(r.Values) + len(r.Errors)) }

func (p *past) isWatched() bool { return len(p.watches) > 0 }

func (p *past) find(version uint64) int {
	return slices.IndexFunc(p.watches, func(w watch) bool { return w.version == version })
}

// watch starts to watch the current version.
func (p *past) watch(version uint64, lastEnd int64) {
	if p.find(version) >= 0 {
		return
	}
	if p.saved == nil {
		less := func(a, b savedRow) bool { return cmp.Or(a.Compare(b.Identity), cmp.Compare(a.epoch, b.epoch)) < 0 }
		p.saved = btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
	}
	p.epoch++
	p.watches = append(p.watches, watch{version: version, epoch: p.epoch, lastEnd: lastEnd})
}

// unwatch ends a watch, and frees the rows that only it needed.
func (p *past) unwatch(version uint64) {
	at := p.find(version)
	if at < 0 {
		return
	}
	p.watches = slices.Delete(p.watches, at, at+1)
	if !p.isWatched() {
		p.clear()
	} else if at == 0 {
		for _, r := range p.saved.Items() {
			if r.epoch < p.watches[0].epoch {
				p.saved.Delete(r)
				p.bytes -= r.bytes()
			}
		}
	}
}

// clear ends all watches.
func (p *past) clear() { *p = past{epoch: p.epoch} }

// wants reports whether a row that ends at a time has to be saved before it changes.
func (p *past) wants(end int64) bool {
	return p.isWatched() && end <= p.watches[len(p.watches)-1].lastEnd
}

// save saves a row, unless that has been done in this epoch.
func (p *past) save(id row.Identity, image row.Image) {
	r := savedRow{Identity: id, epoch: p.epoch, Image: image}
	if _, found := p.saved.Get(r); !found {
		p.saved.Set(r)
		p.bytes += r.bytes()
	}
}

// changedSince visits, in order, the rows after one that have changed since a watch began, as they
// were then.
func (p *past) changedSince(w watch, after row.Identity, visit func(*savedRow) (more bool)) {
	last := after
	p.saved.Ascend(savedRow{Identity: after}, func(r savedRow) bool {
		if r.epoch < w.epoch || r.Identity == last {
			return true
		}
		last = r.Identity
		return r.End <= w.lastEnd && visit(&r)
	})
}
