package expr

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/zone"
)

var sample = map[string]json.RawMessage{
	"n": []byte(`19.99`), "text": []byte(`"12.50"`), "word": []byte(`"héllo"`), "empty": []byte(`""`),
	"list": []byte(`[3,1,2]`), "obj": []byte(`{"b":1,"a":2}`),
	"a.b": []byte(`7`), "a b": []byte(`8`), "at": []byte(`"2024-03-31T22:30:05.250Z"`),
	"wide": []byte("[" + strings.Repeat("1,", 1999) + "1]"), "long": []byte(`"` + strings.Repeat("x", 1000) + `"`),
}

// run gives the JSON of an expression's value on the sample, in Berlin.
func run(source string) (string, error) {
	berlin, err := zone.Embedded().Find("Europe/Berlin")
	if err != nil {
		return "", err
	}
	p, err := Compile(source, Scope{Fields: true, Times: instant.Parser{Unit: instant.Auto, Zone: berlin.Location}})
	if err != nil {
		return "", err
	}
	v, err := p.Eval(func(i int) []byte { return sample[p.Fields[i]] })
	if err != nil {
		return "", err
	}
	text, err := AppendJSON(nil, v)
	return string(text), err
}

// values has an expression and its value on each line.
const values = `19.99 * 3 => 59.97
[n * 3, 0.1 + 0.2, 1 - n, -n, +text, 0 * -1] => [59.97,0.3,-18.99,-19.99,12.5,0]
[1 / 3, 2 / 3] => [0.3333333333333333333333333333333333,0.6666666666666666666666666666666667]
2.000000000000000000000000000000001 / 2 => 1
2.000000000000000000000000000000003 / 2 => 1.000000000000000000000000000000002
0.12345678901234567890123456789 + 1_000.5 => 1000.62345678901234567890123456789
12345678901234567890123.0 + 1 => 12345678901234567890124
9223372036854775807 + 1 => 9223372036854775808
[1e3, 1.5e-3, .5, 0x10, 10 / 4] => [1000,0.0015,0.5,16,2.5]
[7 % 3, -7 % 3, 7.5 % 2, 1e30 % 7, 2 ** 70, 2 ^ -2] => [1,-1,1.5,1,1180591620717411303424,0.25]
["é€😀", 1.25, word, 2.5] => ["é€😀",1.25,"héllo",2.5]
[gone + 1, -gone, empty * 2, gone ?? 4, null, lower(gone), gone?.x, abs(empty)] => [null,null,null,4,null,null,null,null]
[gone < 1, gone >= 1, gone == nil, gone != 1, !gone, gone in [1], gone contains "a"] => [false,false,true,true,true,false,false]
[text + 1, text == 12.5, 12.5 == text, text == "12.5", text > 9, word < "i"] => [13.5,true,true,false,true,true]
[1 < 2 < 3, n > 1 && n < 2, n > 1 or word, 2 in 1..3, 2.5 in 1..3, 4 not in list, "a" in obj] => [true,false,true,true,false,true,true]
[word startsWith "hé", word endsWith "x", word matches "^h.l+o$", obj == {a: 2, b: 1.0}] => [true,false,true,true]
[a.b, $env["a b"], list[0], list[-1], list[9], list[1:], word[1:3], word[-2:]] => [7,8,3,2,null,[1,2],"él","lo"]
let x = n * 2; let y = x + 1; y > 40 ? {y: y, x: x} : 0 => {"x":39.98,"y":40.98}
if n > 100 { 1 } else { 2 } => 2
[abs(-n), floor(-1.5), ceil(1.2), ceil(-0.5), int(-1.9), number(text), float("1e2"), sqrt(6.25)] => [19.99,-2,2,0,-1,12.5,100,2.5]
[round(2.5), round(-2.5), round(1.005, 2), round(1250, -2), round(0)] => [3,-3,1.01,1300,0]
[min(3, gone, text), max(list), max(text, 9), min([]), mean(list), mean([])] => [3,3,12.5,null,2,null]
[string(1.50), lower("ÉA"), upper(word), trim(" a "), trim("xax", "x")] => ["1.5","éa","HÉLLO","a","a"]
[trimPrefix("ab", "a"), trimSuffix("ab", "b"), hasPrefix("ab", "a"), hasSuffix("ab", "a")] => ["b","a",true,false]
[indexOf(word, "l"), indexOf(word, "z"), replace(word, "l", "L"), len(word), len(list), len(obj)] => [2,-1,"héLLo",5,3,2]
[split("a,b,c", ","), split("a,b,c", ",", 2), join(list, "-"), join(list)] => [["a","b","c"],["a","b,c"],"3-1-2","312"]
[concat(word, gone, 1, true), concat(list, [4]), coalesce(gone, empty, 5)] => ["héllo1true",[3,1,2,4],5]
[first(list), last(list), take(list, 2), sort(list), sort(list, "desc"), reverse(list)] => [3,2,[3,1],[1,2,3],[3,2,1],[2,1,3]]
[uniq([1, 1.0, 2]), get(obj, "a"), set(obj, "a", 3), obj, sortedKeys(obj)] => [[1,2],2,{"a":3,"b":1},{"a":2,"b":1},["a","b"]]
[all(list, # > 0), any(list, # > 3), none(list, # > 3), one(list, # > 2), count(list, # > 1)] => [true,false,true,true,2]
[filter(list, # < 3), find(list, # < 3), map(list, # * #index), sum(list), sum(list, # * 2)] => [[1,2],1,[0,1,4],6,12]
[sortBy(list, -#), reduce(list, #acc * #), reduce(list, #acc + #, 10), list | map(# + 1)] => [[3,2,1],6,16,[4,2,3]]
map(list, let x = #; count(list, # < x)) => [2,0,1]
[year(at), month(at), day(at), hour(at), minute(at), second(at), weekday(at), date(at).Year()] => [2024,4,1,0,30,5,1,2024]
[fromJSON('{"a": [1.50]}').a, extract("v=12;w=3", "w=([0-9]+)"), extract(word, "l+"), extract(word, "z")] => [[1.5],"3","ll",null]
[unix(at), unixMilli(at), format(at, "2006-01-02"), duration("1h")] => [1711924205,1711924205250,"2024-04-01",3600000]
[date(at) + duration("1d"), date(at) - date("2024-04-01"), date(at) > "2024-04-01"] => ["2024-04-01T22:30:05.250Z",1805250,true]`

func TestValues(t *testing.T) {
	for line := range strings.SplitSeq(values, "\n") {
		source, want, _ := strings.Cut(line, " => ")
		if got, err := run(source); err != nil || got != want {
			t.Errorf("%s: got %s (%v), want %s", source, got, err, want)
		}
	}
	for name := range functions {
		if !strings.Contains(values, name+"(") {
			t.Errorf("%s has no case", name)
		}
	}
}

func TestMistakes(t *testing.T) {
	for source, want := range map[string]string{
		`n + * 2`:          "line 1, column 5",
		`"é😀" + nope(n)`:   "line 1, column 8",
		"n +\n  nope(n)":   "line 2, column 3",
		`n + 1 / 0`:        "division by zero, at line 1, column 7",
		`lower(word, 1)`:   "does not take 2 arguments, at",
		`word matches "("`: "column 14",
		`word matches n`:   "must be written out",
		`1..1000000000`:    "only in the form",
		`$env`:             "not available",
		`now()`:            "unknown function now",
		`random()`:         "unknown function random",
		`keys(obj)`:        "unknown function keys",
		`values(obj)`:      "unknown function values",
		`toPairs(obj)`:     "unknown function toPairs",
		`word + 1`:         "concat joins text",
		`n / (n - n)`:      "division by zero",
		`word > 1`:         "cannot be ordered",
		`n && true`:        "is not true or false",
		`sqrt(-n)`:         "negative",
		`date(word)`:       "héllo",
		`date(at) + 1e20`:  "outside the years",

		`n ** 1000000000`:                               "2,000 digits",
		`reduce(wide, #acc * #acc, n)`:                  "2,000 digits",
		`map(wide, map(wide, #))`:                       "1,000,000 steps",
		`reduce(wide, concat(#acc, #acc), list)`:        "1,000,000 steps",
		`reduce(wide, concat(#acc, #acc), word)`:        "1 MiB",
		`reduce(wide, [#acc, #acc], 1)`:                 "64 levels",
		`let x = reduce(wide, [#acc], 1); x == x`:       "64 levels",
		`len(map(wide, replace(long, "x", long)))`:      "1,000,000 steps",
		`sum(wide, #` + strings.Repeat("+#", 600) + `)`: "1,000,000 steps",
		strings.Repeat(" ", MaxBytes) + "1":             "4 KiB",
	} {
		if got, err := run(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %.60s (%v), want %q", source, got, err, want)
		}
	}
}

func TestScope(t *testing.T) {
	for source, scope := range map[string]Scope{
		`n + 1`: {Fields: true, Condition: true}, `"yes"`: {Condition: true}, `acc + n`: {Variables: []string{"acc"}},
	} {
		if _, err := Compile(source, scope); err == nil {
			t.Errorf("%s was accepted", source)
		}
	}
}

func FuzzExpressions(f *testing.F) {
	for line := range strings.SplitSeq(values, "\n") {
		source, _, _ := strings.Cut(line, " => ")
		f.Add(source)
	}
	for _, seed := range []string{"", "all()", "sum()", "::map()", "let map = 1; map()", "list.reduce()", "list | sum()", "\"\xff\" + 1.5", "#", "b'a'", "1;2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		got, err := run(source)
		if again, _ := run(source); again != got || err == nil && !json.Valid([]byte(got)) {
			t.Fatalf("got %s, and then %s", got, again)
		}
	})
}
