// Package architecture tests that the code is laid out as docs/architecture.md says.
package architecture

import (
	"go/build"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/errata-stream/errata"
	root   = "../.."
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// isTestSupport reports whether a package serves only tests or the linter. The table leaves those out.
func isTestSupport(name string) bool {
	return slices.ContainsFunc([]string{"internal/bubble", "internal/conformance/...", "internal/longtest"}, func(pattern string) bool { return matches(pattern, name) })
}

// matches reports whether a package is the one that a pattern names, or is under a pattern with /... at its end.
func matches(pattern, name string) bool {
	folder, isTree := strings.CutSuffix(pattern, "/...")
	return name == folder || isTree && strings.HasPrefix(name, folder+"/")
}

// nameOf returns what the table calls an imported package, and whether it is of this module.
func nameOf(importPath string) (name string, isOwn bool) {
	if importPath == module {
		return "errata", true
	}
	return strings.CutPrefix(importPath, module+"/")
}

// readImports returns what each of the module's packages imports outside its tests. It reads the
// files itself, so that the test cache notices when they change.
func readImports(t *testing.T) map[string][]string {
	imports := map[string][]string{}
	check(t, fs.WalkDir(os.DirFS(root), ".", func(folder string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		_, noModule := os.Stat(filepath.Join(root, folder, "go.mod"))
		isSkipped := strings.HasPrefix(entry.Name(), ".") || slices.Contains([]string{"testdata", "node_modules"}, entry.Name())
		if folder != "." && (isSkipped || noModule == nil) {
			return fs.SkipDir
		}
		// A folder without Go files gives an error and no files.
		if found, _ := build.ImportDir(filepath.Join(root, folder), 0); len(found.GoFiles) > 0 {
			name, _ := nameOf(strings.TrimSuffix(module+"/"+folder, "/."))
			imports[name] = found.Imports
		}
		return nil
	}))
	return imports
}

// entry is a pattern in the table of packages, and the number of its row.
type entry struct {
	pattern string
	row     int
}

func readTable(t *testing.T) (table []entry) {
	page, err := os.ReadFile(filepath.Join(root, "docs/architecture.md"))
	check(t, err)
	_, section, _ := strings.Cut(string(page), "\n## Packages\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for row, firstCell := range regexp.MustCompile("(?m)^\\| `(.*?)` \\|").FindAllStringSubmatch(section, -1) {
		for pattern := range strings.SplitSeq(firstCell[1], "`, `") {
			table = append(table, entry{pattern, row})
		}
	}
	return table
}

func TestImportsPointDownTheTable(t *testing.T) {
	table := readTable(t)
	unused := slices.Clone(table)
	entryOf := func(name string) entry {
		at := slices.IndexFunc(table, func(e entry) bool { return matches(e.pattern, name) })
		if at < 0 {
			t.Fatalf("the table lacks %s", name)
		}
		return table[at]
	}
	for name, imports := range readImports(t) {
		if isTestSupport(name) {
			continue
		}
		from := entryOf(name)
		unused = slices.DeleteFunc(unused, func(e entry) bool { return e == from })
		for _, importPath := range imports {
			imported, isOwn := nameOf(importPath)
			if !isOwn {
				continue
			}
			if to := entryOf(imported); to != from && to.row <= from.row {
				t.Errorf("%s imports %s, which is not in a lower row", name, imported)
			}
		}
	}
	for _, e := range unused {
		t.Errorf("the table has %s, which is no package", e.pattern)
	}
}

func TestLedgerDoesNotSeeRows(t *testing.T) {
	imports := readImports(t)["internal/engine/ledger"]
	if len(imports) == 0 || slices.Contains(imports, module+"/internal/engine/rows") {
		t.Errorf("the ledger imports %v", imports)
	}
}

func TestEngineImportsNothingThatDoesIO(t *testing.T) {
	forbidden := []string{"os/...", "io/...", "net/...", "log/...", "syscall"}
	for name, imports := range readImports(t) {
		for _, imported := range imports {
			isForbidden := slices.ContainsFunc(forbidden, func(pattern string) bool { return matches(pattern, imported) })
			if isForbidden && matches("internal/engine/...", name) {
				t.Errorf("%s imports %s", name, imported)
			}
		}
	}
}

func TestLibraryLinksNoRouterMetricsOrBroker(t *testing.T) {
	readImports(t) // The test cache does not see what a child process reads.
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module, module+"/aggregate").Output()
	check(t, err)
	if !strings.Contains(string(linked), "go.etcd.io/bbolt") {
		t.Fatalf("this is not the library's list of packages: %s", linked)
	}
	for _, heavy := range []string{"go-chi", "oapi-codegen", "prometheus", "nats-io", "franz-go", "jackc", "database/sql\n"} {
		if strings.Contains(string(linked), heavy) {
			t.Errorf("the library links %s", heavy)
		}
	}
}
