// Package join stands between the ledger and the rows in a job that joins two inputs. It takes the
// ledger's edits to events, and makes the pairs of those events the members of rows.
//
//	sides    each key's left and right events, in two timelines, and the sealing of those
//	cold     the same events on disk, and which of them an edit needs in memory
//	pairs    the stored pairs, which it adds to the rows and removes from them
//	pairer   which pairs an edit makes and unmakes, and a log of them
//	checker  whether a change to an event could reach a final row
//	attempt  the checks on a command's pairs, with witnesses to find the line to blame
//
// An edit makes and unmakes only its own pairs, so undoing it is the opposite edit. A pair that
// the join's where leaves out is not stored. Neither is one that cannot be read, as when the join's
// map fails on it, and the line that made such a pair is refused if the pair lasts.
//
// # Deferred pairing
//
// In an asof join, a change to a right event moves every left event up to the next right one. A
// command with many such changes, such as prices that come in time order after their sales, would
// move each left event once for each change. So pairing follows each edit only while that is
// cheap. From then on it is deferred: edits go into the timelines alone, and a flush brings the
// pairs up to date, in an order that moves each left event at most twice.
//
// # Giving up
//
// One edit can make more pairs than fit in memory. So once a command is cancelled or is over its
// limit, no more pairs are made, and the command fails. Its rollback makes what is missing.
//
// # Invariants
//
//  1. The timelines, hot or cold, always hold the current events, so the checks of a line see
//     every earlier line.
//  2. Unless pairing is deferred, has given up or lacks a thaw, each pair of those events is stored,
//     is left out by the where, or cannot be read.
//  3. No pair is stored twice.
//  4. While pairing is deferred no pair is made or unmade, so the pairs are those of the events as
//     they were when it began.
//  5. While pairing is deferred the ledger frees no event, so every deferred change still names
//     its own.
package join
