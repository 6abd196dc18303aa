//go:build ruleguard

// Package lint holds the project's own rules for golangci-lint, which runs them with gocritic's
// ruleguard check. No program imports it.
//
// A pattern cannot stand for "any else branch", so the rules spell out each chain of up to two
// else-ifs, and longChain reports the longer ones.
package lint

import "github.com/quasilyte/go-ruleguard/dsl"

// sideEffectInHeader reports an if or a switch whose init statement is anything but a short
// variable declaration. An assignment or a call is easy to overlook there.
func sideEffectInHeader(m dsl.Matcher) {
	m.Match(
		`if $init; $_ { $*_ }`,
		`if $init; $_ { $*_ } else { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ } else { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ } else if $*_ { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ } else if $*_ { $*_ } else { $*_ }`,
		`switch $init; { $*_ }`,
		`switch $init; $_ { $*_ }`,
		`switch $init; $_.(type) { $*_ }`,
		`switch $init; $_ := $_.(type) { $*_ }`,
	).
		Where(!m["init"].Text.Matches(`^[\w\s,]+:=`)).
		At(m["init"]).
		Report(`a header may only declare variables: put this statement on a line of its own`)
}

// elseIfAfterJump reports an else-if that follows a return, continue, break or goto. The revive
// linter reports a plain else there.
func elseIfAfterJump(m dsl.Matcher) {
	m.Match(
		`if $*_ { $*_; $last } else if $*_ { $*_ }`,
		`if $*_ { $*_; $last } else if $*_ { $*_ } else { $*_ }`,
		`if $*_ { $*_; $last } else if $*_ { $*_ } else if $*_ { $*_ }`,
		`if $*_ { $*_; $last } else if $*_ { $*_ } else if $*_ { $*_ } else { $*_ }`,
	).
		Where((m["last"].Node.Is("ReturnStmt") || m["last"].Node.Is("BranchStmt")) && !m["$$"].Node.Parent().Is("IfStmt")).
		Report(`the first branch ends in a jump: drop the else, and start a new if`)
}

// longChain reports a chain of three or more else-ifs, by its last three.
func longChain(m dsl.Matcher) {
	m.Match(
		`if $*_ { $*_ } else if $*_ { $*_ } else if $*_ { $*_ } else if $*_ { $*_ }`,
		`if $*_ { $*_ } else if $*_ { $*_ } else if $*_ { $*_ } else if $*_ { $*_ } else { $*_ }`,
	).
		Report(`a chain of three or more else-ifs: use a switch, or return early`)
}
