package expr

import (
	"regexp/syntax"
	"strings"
	"sync"
	"unicode/utf8"
)

// These are the prices of a pattern's work.
const (
	// instructionWork is for compiling one instruction.
	instructionWork = 400
	// positionWork is for moving on by one character.
	positionWork = 12
	// threadWork is for visiting one instruction at one position.
	threadWork = 8
	// classWork is for searching a large class, or for trying a character's other cases.
	classWork = 20
)

// pattern is a regular expression whose matching is charged as it goes.
//
// Package regexp parses and compiles it, but cannot say what a match costs. The only bound
// known beforehand is the text's length times the program's size, and that would refuse a
// long text to an everyday pattern, which has few of its instructions live at a time.
type pattern struct {
	// size estimates the number of instructions in the program.
	size     int
	program  func() *syntax.Prog
	matchers sync.Pool
}

// parsePattern checks a pattern, and leaves compiling it to its first use.
func parsePattern(text string) (*pattern, error) {
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, err
	}
	program := sync.OnceValue(func() *syntax.Prog { return must(syntax.Compile(tree.Simplify())) })
	return &pattern{size: patternSize(tree), program: program}, nil
}

// patternSize estimates how many instructions a pattern compiles to.
func patternSize(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += patternSize(sub)
	}
	if tree.Op == syntax.OpRepeat {
		return size * max(tree.Min, tree.Max, 1)
	}
	return size + len(tree.Sub)
}

func (p *pattern) matches(f *frame, text string) bool {
	m, reused := p.matchers.Get().(*matcher)
	if !reused {
		m = newMatcher(p.program())
	}
	defer p.matchers.Put(m)
	return m.run(f, text)
}

// matcher follows every path through a program at once, one character at a time.
type matcher struct {
	program *syntax.Prog
	// prefix is what every match starts with.
	prefix string
	// anchored is whether a match can only start at the start of the text.
	anchored bool

	// round rises with each position, and is never reset, so visited need not be cleared.
	round uint64
	// visited has the round in which each instruction was last visited.
	visited []uint64
	// pending has the instructions that are still to be visited at this position.
	pending []uint32
	// reading has the visited instructions that read a character.
	reading []uint32
}

func newMatcher(program *syntax.Prog) *matcher {
	m := &matcher{program: program, visited: make([]uint64, len(program.Inst))}
	m.prefix, _ = program.Prefix()
	m.anchored = program.StartCond()&syntax.EmptyBeginText != 0
	return m
}

// endOfText is the character before a text and after it.
const endOfText = -1

// run reports whether the program matches anywhere in a text.
func (m *matcher) run(f *frame, text string) bool {
	m.pending = m.pending[:0]
	previous := rune(endOfText)
	for {
		if len(m.pending) == 0 && m.anchored && previous != endOfText {
			return false
		}
		if len(m.pending) == 0 && m.prefix != "" {
			// The character before a prefix does not matter, since nothing tests it.
			skipped, found := m.skipToPrefix(f, text)
			if !found {
				return false
			}
			text = text[skipped:]
		}
		next, width := utf8.DecodeRuneInString(text)
		if width == 0 {
			next = endOfText
		}
		m.pending = append(m.pending, uint32(m.program.Start))
		if m.visit(f, previous, next) {
			return true
		}
		if next == endOfText {
			return false
		}
		m.read(f, next)
		previous = next
		text = text[width:]
	}
}

// skipToPrefix finds the first place where the start of the prefix is. It looks for few
// bytes, so that the search takes linear time.
func (m *matcher) skipToPrefix(f *frame, text string) (skipped int, found bool) {
	f.chargeWork(1, positionWork)
	skipped = strings.Index(text, m.prefix[:min(len(m.prefix), 16)])
	return skipped, skipped >= 0
}

// visit follows the pending instructions up to those that read a character. It reports
// whether one of the paths ends in a match.
func (m *matcher) visit(f *frame, previous, next rune) bool {
	f.chargeWork(1, positionWork)
	m.round++
	m.reading = m.reading[:0]
	for len(m.pending) > 0 {
		last := len(m.pending) - 1
		at := m.pending[last]
		m.pending = m.pending[:last]
		if m.visited[at] == m.round {
			continue
		}
		m.visited[at] = m.round
		f.chargeWork(1, threadWork)
		switch inst := &m.program.Inst[at]; inst.Op {
		case syntax.InstMatch:
			return true
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			m.pending = append(m.pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			m.pending = append(m.pending, inst.Out)
		case syntax.InstEmptyWidth:
			if inst.MatchEmptyWidth(previous, next) {
				m.pending = append(m.pending, inst.Out)
			}
		default:
			m.reading = append(m.reading, at)
		}
	}
	return false
}

// read advances the paths that accept a character, and drops the others.
func (m *matcher) read(f *frame, char rune) {
	for _, at := range m.reading {
		inst := &m.program.Inst[at]
		foldsCase := inst.Op == syntax.InstRune && len(inst.Rune) == 1
		if len(inst.Rune) > 16 || foldsCase && inst.Rune[0] >= utf8.RuneSelf {
			f.chargeWork(1, classWork)
		}
		if inst.MatchRune(char) {
			m.pending = append(m.pending, inst.Out)
		}
	}
}
