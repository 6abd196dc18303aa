package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"slices"
	"testing"
	"testing/fstest"
)

func TestStrayFilesAreNotPacked(t *testing.T) {
	wanted := []string{
		"LICENSE", "README.md", "api/openapi.yaml", "deploy/prometheus/alerts.yml", "docs/jobs.md",
		"examples/billing/spec.json", "internal/demo/README.md",
	}
	stray := []string{"deploy/prometheus/read.token", "deploy/key.pem", "deploy/prometheus/data/meta.json", "docs/.draft.md"}
	source := fstest.MapFS{}
	for _, name := range slices.Concat(wanted, stray) {
		source[name] = &fstest.MapFile{}
	}
	files, err := readDocuments(source)
	var names []string
	for _, f := range files {
		names = append(names, f.name)
	}
	if err != nil || !slices.Equal(names, wanted) {
		t.Errorf("got %v, %v", names, err)
	}
}

func TestWindowsGetsAZip(t *testing.T) {
	name, archive, err := pack("top", "windows", []file{{"docs/jobs.md", 0o644, []byte("text")}})
	if err != nil || name != "top.zip" {
		t.Fatalf("got %s, %v", name, err)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		t.Fatal(err)
	}
	if content, err := fs.ReadFile(files, "top/docs/jobs.md"); string(content) != "text" {
		t.Errorf("got %q, %v", content, err)
	}
}

func TestVersionsAreChecked(t *testing.T) {
	for version, valid := range map[string]bool{"v0.1.0": true, "v1.2.3-rc.1": true, "0.1.0": false, "v1": false, "v1.0.0 -X": false} {
		if err := (&options{Version: version}).Validate(); (err == nil) != valid {
			t.Errorf("%q: %v", version, err)
		}
	}
}
