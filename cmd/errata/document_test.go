package main

import "testing"

func TestYAMLKeepsWhatWasWritten(t *testing.T) {
	for text, want := range map[string]string{
		"z: 0.90\na: 12345678901234567890.10\nm: 1e400": `{"z":0.90,"a":12345678901234567890.10,"m":1e400}`,
		"[1h30m, 007, 0x10, 2024-01-31, no, '1', .inf]": `["1h30m","007","0x10","2024-01-31","no","1",".inf"]`,
		"{a: ~, b: True, 1: !!str 2}":                   `{"a":null,"b":true,"1":"2"}`,
		"a: &x {k: v}\nb: *x":                           `{"a":{"k":"v"},"b":{"k":"v"}}`,
		"where: a < 1 && b != 'x'":                      `{"where":"a < 1 && b != 'x'"}`,
		"where: !cancelled":                             "",
		"where: ! cancelled":                            "",
		"a: &x [*x]":                                    "",
		"a: 1\n---\nb: 2":                               "",
		"# nothing":                                     "",
	} {
		if got, err := yamlToJSON([]byte(text)); (err != nil) != (want == "") || err == nil && string(got) != want {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}
