package main

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

var (
	documentRoots = []string{"LICENSE", "README.md", "api/openapi.yaml", "deploy", "docs", "examples", "internal/demo/README.md"}
	// Only these kinds are packed, so that a token or a key left beside them is not.
	documentKinds = []string{".conf", ".csv", ".json", ".md", ".ndjson", ".png", ".svg", ".tsv", ".yaml", ".yml"}
)

// readDocuments returns what an archive holds besides the programs, in a fixed order.
func readDocuments(source fs.FS) (files []file, err error) {
	for _, root := range documentRoots {
		err := fs.WalkDir(source, root, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && entry.Name() == "data": // A server or a Prometheus was started there.
				return fs.SkipDir
			case entry.IsDir(), strings.HasPrefix(entry.Name(), "."), name != root && !slices.Contains(documentKinds, path.Ext(name)):
				return nil
			}
			content, err := fs.ReadFile(source, name)
			files = append(files, file{name, 0o644, content})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
