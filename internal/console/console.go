// Package console serves the web console: static files that use the public API alone.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/oasdiff/yaml"

	"github.com/errata-stream/errata/api"
	"github.com/errata-stream/errata/examples"
)

//go:embed static
var static embed.FS

// policy is the Content-Security-Policy. It allows only this server's files, and makes the browser
// refuse text as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// mediaTypes is used instead of package mime, whose table depends on the machine.
var mediaTypes = map[string]string{
	".html":   "text/html; charset=utf-8",
	".css":    "text/css; charset=utf-8",
	".js":     "text/javascript; charset=utf-8",
	".json":   "application/json",
	".ndjson": "application/x-ndjson",
	".svg":    "image/svg+xml",
}

// contract returns the OpenAPI document as JSON.
var contract = sync.OnceValues(func() ([]byte, error) { return yaml.YAMLToJSON(api.OpenAPI) })

// Mount serves the page at / and its files under /console/.
func Mount(router *chi.Mux) {
	files := handler(router.NotFoundHandler())
	for _, method := range []string{http.MethodGet, http.MethodHead} {
		router.Method(method, "/", files)
		router.Method(method, "/console/*", files)
	}
}

// handler serves the console's files, and passes other paths to notFound.
func handler(notFound http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := strings.TrimPrefix(r.URL.Path, "/console/")
		if name == "/" {
			name = "index.html"
		}
		content, err := read(name)
		if err != nil {
			notFound.ServeHTTP(w, r)
			return
		}
		header := w.Header()
		header.Set("Content-Type", mediaTypes[path.Ext(name)])
		header.Set("Content-Security-Policy", policy)
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", fmt.Sprintf(`"%.8x"`, sha256.Sum256(content)))
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	})
}

// read returns a file by its path under /console/.
func read(name string) ([]byte, error) {
	if name == "openapi.json" {
		return contract()
	}
	if example, ok := strings.CutPrefix(name, "examples/"); ok {
		return fs.ReadFile(examples.Files, example)
	}
	return static.ReadFile("static/" + name)
}
