package console

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
)

func get(path, etag string) *httptest.ResponseRecorder {
	router, answer := chi.NewRouter(), httptest.NewRecorder()
	Mount(router)
	request := httptest.NewRequest(http.MethodGet, path, nil)
	request.Header.Set("If-None-Match", etag)
	router.ServeHTTP(answer, request)
	return answer
}

func TestEveryFileIsServedUnderThePolicy(t *testing.T) {
	paths := []string{"/", "/console/openapi.json"}
	err := fs.WalkDir(static, "static", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, "/console"+strings.TrimPrefix(name, "static"))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	catalogue := get("/console/data/examples.js", "").Body.String()
	for _, match := range regexp.MustCompile(`(?:file|spec): "(.*?)"`).FindAllStringSubmatch(catalogue, -1) {
		paths = append(paths, "/console/"+match[1])
	}
	for _, path := range paths {
		answer := get(path, "")
		header := answer.Header()
		if answer.Code != http.StatusOK || header.Get("Content-Type") == "" || header.Get("Content-Security-Policy") != policy {
			t.Errorf("%s: %d, %v", path, answer.Code, header)
		}
		if again := get(path, header.Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s with its ETag: %d", path, again.Code)
		}
	}
}

func TestNothingElseIsServed(t *testing.T) {
	for _, name := range []string{"", "lib", "package.json", "../console.go", "examples/", "examples/visits", "examples/examples.go"} {
		if answer := get("/console/"+name, ""); answer.Code != http.StatusNotFound {
			t.Errorf("%q: %d", name, answer.Code)
		}
	}
}

func TestContractIsJSON(t *testing.T) {
	var document struct{ Paths map[string]any }
	if err := json.Unmarshal(get("/console/openapi.json", "").Body.Bytes(), &document); err != nil || document.Paths["/v1/jobs"] == nil {
		t.Fatalf("got %v, %v", document, err)
	}
}
