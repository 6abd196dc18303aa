// Package rows is the last part of the engine. It files members under their keys, and keeps the
// rows that are not locked. A member is an event or, in a join, a pair. The package does not know
// which, and it knows nothing of IDs, revisions or outcomes.
//
// Each key has a timeline of its members, and a row's values are a fold over its span of that
// timeline. A layout, which is a grid or sessions, says which rows a member is in.
//
// Most jobs lock a row as soon as it is final. One that allows restatements keeps its final rows here,
// hot or cold, until they expire. A restatement is then an ordinary change that passes fewer checks.
//
// A command goes through a Table in these steps:
//
//  1. Add and Remove change rows in place. The first change to a row touches it, which notes
//     the row as it was.
//  2. Changes compares each touched row with its note. So a command costs what it changes. Rows of
//     different keys may be computed at once, so computing a row changes nothing of another key.
//  3. Settle gives the touched rows their new phases, and drops the notes.
//  4. Advance takes out the members of the locked rows that are sealed, or leaves that to the backlog.
//
// A command is undone by the opposite calls of Add and Remove, and then Settle.
//
// # Cold rows
//
// Spill moves every member and row to a cold store, as package cold describes. A cold row is stored
// with its values, so it is listed and changes phase without its members. Ready makes the rows hot
// that a member can change, and must come before Add and Remove. ReadyFor reads the cold rows that a
// watermark passes, and must come before Changes and Advance.
//
// # Levels
//
// A row of a job with levels also depends on its key's earlier members: on those in the timeline, and on what the
// sealed ones have left. So a member touches each later row, up to the first that other members have made
// independent of it, and Ready makes all its key's later rows hot. With carry, a window without members can have a row too.
//
// # Lazy rows
//
// With sliding windows a member is in many rows, and visiting them all would be most of the work.
// But if open rows are not emitted, nobody sees them change. So a table is lazy if its rows are on
// a grid, its open rows are hidden from the changelog, and a row depends on nothing but its key's
// timeline. A lazy table adds a member to the timeline without visiting the open rows that are
// known to exist, and counts a row's members again when the row is read or emitted.
//
// To know that rows exist without looking for them, each key has a covered run of windows. A
// member whose windows are all in that run visits no row. Any other extends the run, or moves it.
//
// Invariants:
//
//  1. A key's timeline has every one of its members. Only rows can be out of date.
//  2. Each window in a key's covered run that ends after the watermark has its row. So every
//     member's open rows exist, and are scheduled to change phase.
//  3. Between commands an emitted row's count is exact, and so is every count of a table that is
//     not lazy. A hidden row's count is at least 1, and at most the true one.
//  4. A row is deleted only when its true count is 0.
//  5. A hidden row's cached result is used only after refreshCount. Every removal visits the
//     row, so a member that was added unseen always shows as a count that is too low.
package rows
