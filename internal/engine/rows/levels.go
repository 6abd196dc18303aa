package rows

import (
	"cmp"
	"maps"
	"slices"

	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// keptLevels has what the sealed members of each key have left. It is never cold.
type keptLevels struct {
	byKey map[row.Key]core.KeptLevels
	bytes int64
}

func (l *keptLevels) of(name row.Key) core.KeptLevels {
	if kept, found := l.byKey[name]; found {
		return kept
	}
	return core.KeptLevels{Key: name, Through: instant.None}
}

func (l *keptLevels) put(kept core.KeptLevels) {
	const entryBytes = 96
	if l.byKey == nil {
		l.byKey = map[row.Key]core.KeptLevels{}
	}
	old, found := l.byKey[kept.Key]
	if !found {
		l.bytes += entryBytes + int64(len(kept.Key))
	}
	l.bytes += int64(len(kept.State) - len(old.State))
	l.byKey[kept.Key] = kept
}

func (l *keptLevels) list() []core.KeptLevels {
	return slices.SortedFunc(maps.Values(l.byKey), func(a, b core.KeptLevels) int { return cmp.Compare(a.Key, b.Key) })
}

// leveler follows the members of a table whose rows depend on the members before them.
type leveler struct {
	edit     *editor
	values   *values
	coldKeys *coldKeys
	// carrier is nil unless the job has carried rows.
	carrier *carrier
	// staleAfter has, for some keys, a time after which all their rows start that the command in progress has
	// touched and not computed since.
	staleAfter map[*key]int64
	// operands is memory for those of one member.
	operands []event.Operand
}

// beforeChange comes before a member is added or removed. It touches the later rows that the member reaches.
func (l *leveler) beforeChange(k *key, member timeline.Entry) {
	l.operands = append(l.operands[:0], *l.values.source.Operands(&member)...)
	until := member.Time + 1
	if l.values.plan.SetsLevel(l.operands) {
		until = l.touchLater(k, member.Time)
	}
	if l.carrier != nil {
		l.carrier.review(k.Name, row.Span{Start: member.Time, End: until})
	}
}

// touchLater touches the rows that start after a time and depend on the member with l.operands there. It returns
// the start of the first row that does not, or instant.Never.
func (l *leveler) touchLater(k *key, t int64) (until int64) {
	staleAfter, hasStale := l.staleAfter[k]
	hasTouched := false
	for r := range k.rows.after(t) {
		if r.Start <= t {
			continue
		}
		if hasStale && r.Start > staleAfter {
			break
		}
		if l.values.plan.Supersedes(l.values.merged(k, row.Span{Start: t + 1, End: r.Start}), l.operands) {
			return r.Start
		}
		l.edit.touch(r)
		r.fresh = false
		hasTouched = true
	}
	if hasTouched {
		l.staleAfter[k] = t
	}
	return instant.Never
}

// forgetStale comes before the touched rows are computed.
func (l *leveler) forgetStale() {
	if len(l.staleAfter) > 0 {
		l.staleAfter = map[*key]int64{}
	}
}

// keep comes before a key's members before a time leave the table, within a Read.
func (l *leveler) keep(k *key, before int64) {
	kept := l.values.kept.of(k.Name)
	leaving := row.Span{Start: kept.Through, End: before}
	if leaving.Start >= leaving.End {
		return
	}
	l.coldKeys.expand(k, func(p *cold.Part) bool { return p.Overlaps(leaving) && (p.Kind == cold.Archive || p.Partial == nil) })
	if l.coldKeys.access.Failed() || int64(k.members.Count(l.values.source, leaving))+k.cold.Count(leaving) == 0 {
		return
	}
	if levels := l.values.levelsAt(k, before); levels.Exist() {
		l.values.kept.put(core.KeptLevels{Key: k.Name, Through: before, State: levels.Encode()})
	}
}
