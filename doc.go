// Package errata keeps event-time windowed aggregates exact while the events behind them arrive
// late, get corrected or are withdrawn. It is the engine of the Errata server, as a library.
//
// [Open] and [OpenInMemory] return a [DB], which holds jobs. A [Job] is made from a [Spec], takes
// events, and keeps one [Row] for each key and window. Each write is one commit and takes the
// job's next version. In a folder, it is on disk when the call returns. [Job.Changelog] gives what
// each commit did to the rows.
//
// A DB and its jobs are safe for concurrent use. No call keeps or changes the memory of its
// arguments, and what a call returns belongs to the caller.
//
// Numbers never pass through float64. A row's values are JSON with exact decimals, and an
// event's numbers are read from its JSON text.
//
// The methods of DB and Job fail with an [*Error], which has one of the HTTP API's codes, or with
// the error of their context.
//
// Package [github.com/errata-stream/errata/httpapi] serves a DB over HTTP, and package
// [github.com/errata-stream/errata/aggregate] adds aggregates that are written in Go.
package errata
