package main

import (
	"os"
	"path/filepath"
	"testing"

	api "github.com/errata-stream/errata/internal/http"
)

func TestOnlyATokenOrInsecureListensBeyondLoopback(t *testing.T) {
	for listen, loopback := range map[string]bool{"127.0.0.1:0": true, "[::1]:0": true, "": false, ":0": false, "0.0.0.0:0": false, "[::]:0": false, "192.0.2.1:0": false} {
		for i, access := range []api.Access{{}, {ReadToken: "r"}, {AnyAddress: true}} {
			if _, err := listenAddress(listen, &access); (err == nil) != (loopback || i > 0) {
				t.Errorf("%q with %+v: %v", listen, access, err)
			}
		}
	}
}

func TestATokenFileIsDecoded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	for _, data := range []string{"ab\n", "\ufeffab\r\n", "\xff\xfea\x00b\x00\r\x00\n\x00"} {
		if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
		token, err := readToken("--token", nil, &path)
		if token != "ab" || err != nil {
			t.Errorf("%q gives %q, %v", data, token, err)
		}
	}
}
