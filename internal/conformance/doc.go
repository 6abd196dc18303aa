// Package conformance holds Errata to its semantics. It has only tests.
//
// Three systems answer the same commands: the bare engine, the HTTP service, and
// a slow model that shares no code with them. Each must give the answers in the
// scripts in testdata, and all must agree on seeded random histories. The
// service must also agree with the model on past versions, queries, histories and forks.
// Some histories have calendars of their own, levels and items. Others mix in amendments, migrations and erasures, on a single server and on a cluster.
// The engine and the service also answer with nearly all their state cold.
// The flag -histories multiplies how many are run.
//
// A script is commands, each followed by "----" and its answer:
//
//	job                            the body is a spec, laid over tumbling 10s with the sum of v
//	batch [dry-run] [skip-invalid] the body is changes
//	transaction [dry-run]          likewise
//	watermark to=T [dry-run]
//	forget to=T [dry-run]
//	checkpoint
//	restart [crash]                a crash takes no last checkpoint
//	results
//	members start=T end=T [key=K]
//	probe time=T [key=K]
//	refused
//	status
//
// Times are in seconds. The change a@3=5/x puts event a at 3 s with v 5 and k "x";
// the ID, the value and the key are each optional, and a@now+1h follows the clock.
// The change -a retracts a, and -a#2 does so at revision 2 of the field rev. A null
// in a spec removes that default. A line that starts with "{" is an event as sent.
//
// With named inputs, batch, watermark and probe take input=NAME, and a transaction's
// changes are written NAME:a@3 and -NAME:a.
package conformance
