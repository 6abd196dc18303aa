package cell

import "testing"

func TestNoCellIsAFormula(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+A1": "'+A1", "-1+A1": "'-1+A1", "@SUM(A1)": "'@SUM(A1)", "＝1": "'＝1",
		"  =1": "'  =1", "\u00a0=1": "'\u00a0=1", "\ufeff=1": "'\ufeff=1", "\x00=1": "'\x00=1", `"=1`: `"'""=1"`,
		"\tx": "\"'\tx\"", "a;=1": `"a;'=1"`, "a\t =1": "\"a\t' =1\"", "a\r\n@b": "\"a\r\n'@b\"",
		"-1.5e3": "-1.5e3", "a=1": "a=1", "a;b": `"a;b"`, "a,=1": `"a,=1"`, "": "",
	} {
		if got := string(Append(nil, text)); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
