// Package cold is how the engine keeps state on disk. Where state lives is a cache's decision, and
// whether it may change is a rule's: nothing here knows of lateness, and no result depends on it.
//
// State is hot while it is in memory, and cold while it is in a Store. A spill makes all hot state
// cold at once. A thaw brings a little of it back, just before it is needed.
//
// # Members
//
// A key's cold members are in segments, which never change. The key's Directory has a Part for
// each, with its bounds and its count. There are three kinds:
//
//	leaf     some members, in order
//	group    a directory of parts that are all in the same rows
//	archive  a directory of older parts, and of the rows that those are in
//
// A leaf or a group is in a row wholly or not at all, and its part has the partial aggregates of
// its members. So a row is computed from its hot members and some parts, with nothing read, and a
// new member needs no old one. A correction expands parts, one level at a time, down to the leaf
// that has its member, whose members then become hot. An archive is expanded before any row within
// it is used. Each spill puts parts together in groups and archives, so a directory stays short.
//
// # Reading
//
// The engine reads a Store only within Access.Read, which Apply is never in. Foresee thaws what a
// command is likely to need. Apply notes what it lacks all the same, undoes its work and returns.
// The next Read thaws what was noted.
//
// # Invariants
//
//  1. Each member is either hot, or in exactly one leaf that its key's directory leads to. Each row
//     is either hot or cold. A thaw is no part of a command, and a rollback does not undo it.
//  2. A leaf or a group is connected: Traits.Connects holds from each of its members to the next.
//  3. With Traits.Ordered, no two parts share a millisecond, and no hot member is within a part's times.
//  4. No archive reaches into the span of a hot row, and every part within that span has its partial
//     aggregates.
//  5. A key that has hot members or hot rows has its directory in memory.
package cold
