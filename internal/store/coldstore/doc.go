// Package coldstore keeps the cold state of engines in one bucket. A State is the cold.Store of one
// engine: a small log-structured merge tree of entries, and a heap of segments. A bbolt key for each
// would cost more than all else that a write does, so both are packed into blocks.
//
// Blocks are grouped in files, which are written once and deleted whole. There are two kinds:
//
//	run   entries in the order of their keys, and then an index and a filter of those keys
//	zone  up to 1,024 segments that were added one after the other
//
// Runs are merged, and a zone that is mostly dropped is copied to a new file.
//
// # Writing
//
// All of that is done by the goroutine that owns the engine, and none of it writes. Files queues the
// puts and deletions of blocks, and its owner takes them out in batches for any goroutine to store.
// Until its batch is stored, a block is read from memory.
//
// The journal is the truth, so none of this has to be durable at any given commit. Only a Snapshot
// makes it last: its manifest names the files of one State, and is stored with a checkpoint. After a
// restart every file that the manifest does not name is Garbage.
//
// # Invariants
//
//  1. Batches are stored in the order in which they were taken.
//  2. A manifest is stored only after every block that was queued before its Snapshot.
//  3. A file that the stored manifest may name is not deleted until a later one has been stored.
//  4. A file's number is not used again while any of its blocks is stored.
package coldstore
