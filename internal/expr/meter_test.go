package expr

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/zone"
)

func quoted(part string, times int) []byte { return []byte(`"` + strings.Repeat(part, times) + `"`) }

func listOf(item string, times int) []byte {
	return []byte("[" + strings.Repeat(item+",", times-1) + item + "]")
}

func mapOf(prefix string, entries int) []byte {
	var members []string
	for i := range entries {
		members = append(members, fmt.Sprintf(`"%s%d":1`, prefix, i))
	}
	return []byte("{" + strings.Join(members, ",") + "}")
}

var largeEvent = sync.OnceValue(func() map[string][]byte {
	return map[string][]byte{
		"thousand": listOf("7", 1000), "ones": listOf("1", 400_000), "objects": listOf(`{"a":1}`, 100_000),
		"many": mapOf("k", 50_000), "longKeys": mapOf(strings.Repeat("k", 50_000), 16),
		"letters": quoted("a", 1<<20), "accents": quoted("é", 1<<19), "zeros": quoted("0", 1<<20),
		"spaces": quoted("\u2003", 1<<18), "seconds": quoted("1s", 1<<19), "escapes": quoted(`\n`, 1<<19),
		"prose": quoted("The quick brown fox, 12 jumps. ", 1<<15),
	}
})

func compileLarge(t testing.TB, source string) (*Program, Fields) {
	t.Helper()
	berlin, err := zone.Embedded().Find("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	p, err := Compile(source, Scope{Fields: true, Times: instant.Parser{Unit: instant.Auto, Zone: berlin.Location}})
	if err != nil {
		t.Fatalf("%.80s: %v", source, err)
	}
	event := largeEvent()
	return p, func(i int) []byte { return event[p.Fields[i]] }
}

// repeated evaluates body a million times, or until a limit stops it. x is worked out once.
func repeated(x, body string) string {
	return "let l = thousand; let x = " + x + "; count(l, count(l, (" + body + ") == nil) > 0)"
}

// chain repeats a term, to do more in each round of a loop.
func chain(term, operator string, times int) string {
	return strings.Repeat(term+operator, times-1) + term
}

func nested(before, inner, after string, depth int) string {
	return strings.Repeat(before, depth) + inner + strings.Repeat(after, depth)
}

// costly has expressions that the steps alone would let run for seconds or for ever.
var costly = map[string]string{
	"pattern size":       "letters matches '" + strings.Repeat("[a-z]{1000}", 100) + "X'",
	"pattern threads":    "letters matches '[a-z]{1000}X'",
	"pattern classes":    `accents matches '\\pL{1000}X'`,
	"pattern folding":    `accents matches '(?i)É{1000}X'`,
	"pattern compiling":  "letters[:1] matches '(" + strings.Repeat("ab", 1500) + "){1000}'",
	"pattern empty":      repeated("''", "x matches '(a?){1000}b'"),
	"nodes":              repeated("true", nested("!(", "x", ")", 400)),
	"nested comparisons": "let x = len(thousand); " + nested("0 < (", "x", " < 2000 ? 1 : 0)", 100),
	"wide remainder":     repeated("7 ** 2000", "x % (x / 3 + #index)"),
	"wide product":       repeated("7 ** 1100", "x * x"),
	"wide zeros":         repeated("[2 ** 1900, 5 ** 1900]", "x[0] * x[1]"),
	"wide quotient":      repeated("7 ** 2000", "1 / (x / 7)"),
	"wide power":         repeated("7", "x ** 2000"),
	"long power":         repeated("1", chain("x ** 2147483647", "+", 20)),
	"wide root":          repeated("7 ** 2000", "sqrt(x)"),
	"root":               repeated("2", "sqrt(x)"),
	"wide rounding":      repeated("0.7 ** 1999", "round(x, 400)"),
	"far floor":          repeated("0.1 ** 1999", "ceil(x)"),
	"far sum":            repeated("10 ** 1999", "x + 1 - 1"),
	"far remainder":      repeated("[10 ** 1999, 7 * 0.1 ** 1999]", "x[0] % x[1]"),
	"far time":           repeated("0.1 ** 1999", "date(0) + x"),
	"far range":          repeated("0.1 ** 1999", "x in 1..2"),
	"wide order":         repeated("[7 ** 2000, 7 ** 2000 + 0.1]", chain("x[0] < x[1]", "&&", 50)),
	"quotient order":     repeated("[1 / 3, 10 / 3]", chain("x[0] < x[1]", "&&", 50)),
	"far order":          repeated("[1e-30, 1e30]", chain("x[0] < x[1]", "&&", 50)),
	"wide key":           repeated("7 ** 2000", "{a: 1}[x]"),
	"text as number":     repeated("zeros", "x + 1"),
	"text as index":      repeated("zeros", "l[x]"),
	"text order":         repeated("zeros", "x < 1"),
	"text as key":        repeated("[letters, many]", "x[0] in x[1]"),
	"search":             repeated("[letters, concat(letters[:500000], 'b')]", "x[0] contains x[1]"),
	"trim":               "trim(accents, concat(replace(accents[:200000], 'é', 'è'), 'é'))",
	"time":               repeated("letters", "date(0) == x"),
	"short time":         repeated("'Jan 2 2024 x'", "date(0) == x"),
	"numeric time":       repeated("'1700000000.12345678901234567890123'", "date(x)"),
	"duration":           repeated("seconds", "duration(x)"),
	"decoding":           repeated("0", "ones"),
	"decoding maps":      repeated("0", "objects"),
	"map order":          repeated("[many, set(many, 'k0', 2)]", "x[0] == x[1]"),
	"long keys":          repeated("longKeys", "set(x, 'a', 1)"),
	"sorted keys":        repeated("many", "sortedKeys(x)"),
	"encoding":           repeated("[many]", "uniq(x)"),
}

// bounded has expressions that the steps stop soon enough.
var bounded = map[string]string{
	"sum":               repeated("1", chain("x", "+", 100)),
	"quotient":          repeated("7", chain("1 / x", "+", 50)),
	"quotients":         repeated("1 / 7", chain("x", "/", 2)+"+"+chain("x / x", "+", 50)),
	"quotient rounding": repeated("1 / 7", nested("round(", "x", ", 30)", 50)),
	"quotient floor":    repeated("1e40 / 7 + 0.5", chain("ceil(x)", "<", 2)),
	"remainder":         repeated("1e30 / 7", chain("x % 0.7", "+", 50)),
	"case":              repeated("accents", "upper(x)"),
	"slice":             repeated("accents", "x[1:]"),
	"spaces":            repeated("spaces", "trim(x)"),
	"replace":           repeated("letters", "replace(x, 'a', '')"),
	"split":             repeated("letters[:900000]", "split(x, '')"),
	"join":              repeated("ones", "join(x)"),
	"format":            repeated("zeros", "format(0, x)"),
	"clock":             repeated("date('9000-01-01')", chain("hour(x)", "<=", 10)),
	"escapes":           repeated("0", "escapes"),
	"sort":              repeated("sortedKeys(many)", "sort(reverse(x))"),
	"uniq":              repeated("ones", "uniq(x)"),
	"set":               repeated("many", "set(x, 'a', 1)"),
	"literal":           repeated("1", "{a: x, b: x, c: x}"),
	"result":            "let m = many; reduce(thousand[:60], set(m, 'a', #acc), 0)",
	"constants":         "[" + chain("split("+nested("replace(", "'a'", ",'a','aaaaaaaaa')", 6)+",'')", ",", 20) + "]",
}

// BenchmarkWorstCases times compiling, evaluating and encoding each expression once.
func BenchmarkWorstCases(b *testing.B) {
	all := maps.Clone(costly)
	maps.Copy(all, bounded)
	largeEvent()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		b.Run(name, func(b *testing.B) {
			var m Meter
			for b.Loop() {
				m = Meter{}
				p, fields := compileLarge(b, all[name])
				v, _ := p.EvalWith(&m, fields)
				_, _ = AppendJSON(nil, v)
			}
			b.ReportMetric(float64(m.Steps), "steps")
			b.ReportMetric(float64(m.Work)/float64(time.Millisecond), "work-ms")
		})
	}
}

func TestCostlyExpressionsRunOutOfWork(t *testing.T) {
	// Each starts with a hundredth of its work left, to keep the test quick.
	for name, source := range costly {
		p, fields := compileLarge(t, source)
		f := p.newFrame(Strict, fields)
		f.work = maxWork - maxWork/100
		if _, err := f.run(p.root); !errors.Is(err, errWork) {
			t.Errorf("%s: got %v after %d steps", name, err, f.steps)
		}
	}
}

func TestOrdinaryArithmeticRunsOutOfStepsFirst(t *testing.T) {
	for _, body := range []string{"#", "# * 2 + 1", "# / 3", "# / 3 * 1.19", "round(# / 3, 2)", "# % 4", "# ** 2", "# > 1 && # < 9 ? # : 0", "floor(# / 3)"} {
		p, fields := compileLarge(t, "sum(thousand, "+body+")")
		var once, twice Meter
		if _, err := p.EvalWith(&once, fields); err != nil {
			t.Fatal(err)
		}
		p, fields = compileLarge(t, "let l = thousand; sum(l, "+body+") + sum(l, "+body+")")
		if _, err := p.EvalWith(&twice, fields); err != nil {
			t.Fatal(err)
		}
		steps, work := twice.Steps-once.Steps, twice.Work-once.Work
		if work*maxSteps > steps*maxWork {
			t.Errorf("%s: a thousand rounds take %d steps and %d of work", body, steps, work)
		}
	}
}

func TestEverydayPatternsTakeTheLongestText(t *testing.T) {
	for _, pattern := range []string{
		`error`, `^The .*\. $`, `[\w.+-]+@[\w-]+\.[a-z]{2,}`, `(?i)bot|crawler|spider|slurp`,
		`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`, `\b\d{1,3}(\.\d{1,3}){3}\b`,
	} {
		p, fields := compileLarge(t, "prose matches `"+pattern+"`")
		var m Meter
		_, err := p.EvalWith(&m, fields)
		if want := 2 * int64(len(fields(0))/bytesPerStep); err != nil || m.Steps != want {
			t.Errorf("%s: %v after %d steps, want %d", pattern, err, m.Steps, want)
		}
	}
}

func TestStepsOnlyHasNoLimitOnWork(t *testing.T) {
	long := nested("replace(", "'a'", ", 'a', 'aaaaaaaaa')", 6)
	for source, want := range map[string]string{
		"letters contains letters[:20000]": "true",
		// Each constant has steps of its own, and these would not fit in one evaluation.
		"len(thousand) + " + chain("len(split("+long+", ''))", "+", 2): "1063882",
	} {
		p, fields := compileLarge(t, source)
		if _, err := p.Eval(fields); err == nil {
			t.Errorf("%.40s is within the strict limits", source)
		}
		v, err := p.EvalWith(&Meter{Limits: StepsOnly}, fields)
		if got := fmt.Sprint(v); err != nil || got != want {
			t.Errorf("%.40s: got %s (%v), want %s", source, got, err, want)
		}
	}
}

func TestSplitMatchesTheLibrary(t *testing.T) {
	for _, text := range []string{"", "a", ",", "é,,b,", "a,b"} {
		for _, separator := range []string{"", ",", ",,"} {
			for n := -1; n < 7; n++ {
				f := new(frame)
				got := split(f, List{text, separator, fromInt(n)}).(List)
				if want := listOfTexts(strings.SplitN(text, separator, n)); !slices.Equal(got, want) || f.steps != int64(len(want)) {
					t.Errorf("split(%q, %q, %d) = %q in %d steps, want %q", text, separator, n, got, f.steps, want)
				}
			}
		}
	}
}

func TestPatternsMatchAsTheLibraryDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(parts []string, most int) (text string) {
		for range random.IntN(most + 1) {
			text += parts[random.IntN(len(parts))]
		}
		return text
	}
	tokens := strings.Fields(`a a b ab é K . ^ $ \b \B \A \z \n \w \pL [^a] [^\s\S] * + ? *? {2} {0,2} | ( ) (a|b) (?i) (?m) (?s) () \x{fffd}`)
	for range 4000 {
		source := draw(tokens, 6)
		want, wantErr := regexp.Compile(source)
		got, err := parsePattern(source)
		if fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Fatalf("%s: got %v, want %v", source, err, wantErr)
		}
		for i := 0; err == nil && i < 10; i++ {
			text := draw([]string{"a", "a", "b", "É", "é", "k", " ", "\n", "\ufffd"}, 6)
			if got.matches(new(frame), text) != want.MatchString(text) {
				t.Fatalf("%s on %q: want %v", source, text, want.MatchString(text))
			}
		}
	}
}
