package rows

import (
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/engine/keytable"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/engine/timers"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// key is the members and rows of one key. It exists for as long as it has a member or a carried row.
//
// It fills four cache lines, and most new members need only the first two.
type key struct {
	keytable.Label
	// In a lazy table, the covered run is the windows from the first one of the time coveredFrom
	// up to, and without, the window uncovered. It is empty if coveredFrom is instant.Never.
	coveredFrom int64
	uncovered   row.Span
	// epoch is that of editor.past in which the covered run was begun.
	epoch uint32
	// marksAt is for marks.of. It is 0 unless the command in progress has a difference of the key.
	marksAt int32

	// recent saves a search. On a grid it is the first row of the last member that came, and with
	// sessions it is the last session. It may be nil, or a row that has since been deleted.
	recent *liveRow
	// states is nil unless the table's sharedStates keep some for the key.
	states *keyStates
	// A new member from readyFrom on needs nothing that is cold. Most are, and so need no look at cold.
	readyFrom int64
	// stored is whether the cold store has a directory of the key, and dirty whether cold has changed
	// since. used is whether a command has used the key since the last spill.
	stored, dirty, used bool
	// members has the hot members, and cold the others. cold is nil if all is hot.
	members timeline.Tree
	cold    *cold.Directory
	rows    rowSet
}

// Init implements keytable.Key.
func (k *key) Init() {
	k.coveredFrom = instant.Never
	k.rows.last = instant.None
	k.used = true
	k.readyFrom = instant.None
}

// keyTable finds the keys of a Table.
type keyTable = keytable.Table[key, *key]

// liveRow is a row that is not locked. It is filed under its key while it exists, and never again after that.
type liveRow struct {
	row.Span
	key *key
	// prefix is that of the key. Sorting rows then seldom has to read their keys.
	prefix uint64
	// count is the number of members. It can be too low in a hidden row of a lazy table.
	count int64
	// next is, on a grid, a guess at the row of the next window.
	next *liveRow
	timers.Handle[liveRow]
	// phase is the row's as of the last commit.
	phase row.Phase
	// touched is whether the command in progress has a note of the row.
	touched bool
	// reported is whether the row is among that command's changes, so that its count is exact.
	reported bool
	// fresh is whether result is up to date.
	fresh bool
	// carried is whether the row has no members, and exists for its key's level.
	carried bool
	// shard is that of the key. Rows of different shards can be computed side by side.
	shard uint8
	// epoch is that of editor.past in which the row was last saved.
	epoch uint32

	// Most members need only the fields above, which share a cache line or two.

	result row.Result
	// computedCount is the count that the row had when result was computed.
	computedCount int64
	// counted is the state of the Counted aggregates, unless rows share those.
	counted agg.Set
	// weight is what the row last added to values.bytes.
	weight int64
	// pool is nil unless counted is shared with other sessions during a command.
	pool *pool
	// merged is the state of the Merged aggregates, if the row keeps one. It is nil otherwise.
	merged agg.Set
}

func (r *liveRow) exists() bool { return r.count > 0 || r.carried }

func (r *liveRow) identity() row.Identity { return row.Identity{Span: r.Span, Key: r.key.Name} }

// note is a row as it was before the command in progress. It has the row's values only if the
// row was emitted.
type note struct {
	row    *liveRow
	span   row.Span
	before row.Image
}
