package zone

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func find(t *testing.T, d *Database, name string) Zone {
	t.Helper()
	z, err := d.Find(name)
	if err != nil {
		t.Fatal(err)
	}
	return z
}

func hoursInDecember2026(z Zone) int {
	_, seconds := time.Date(2026, 12, 1, 0, 0, 0, 0, z.Location).Zone()
	return seconds / 3600
}

func TestTheEmbeddedRulesAreLaterThanThoseOfFormat1(t *testing.T) {
	old, current := find(t, OfFormat1(), "America/Vancouver"), find(t, Embedded(), "America/Vancouver")
	if old.Version != "2025c" || hoursInDecember2026(old) != -8 || hoursInDecember2026(current) != -7 {
		t.Errorf("%s gives %d hours, and %s gives %d", old.Version, hoursInDecember2026(old), current.Version, hoursInDecember2026(current))
	}
	if !current.Supersedes(old) || old.Supersedes(current) || current.Supersedes(current) {
		t.Error("only the later rules may supersede the earlier")
	}
}

func TestVersionsAreOrdered(t *testing.T) {
	versions := []Version{"", "2025z", "2025za", "2026a", "2026f"}
	for i, a := range versions {
		for k, b := range versions {
			if a.Before(b) != (i < k) {
				t.Errorf("%q before %q: %t", a, b, a.Before(b))
			}
		}
	}
}

// folderWith returns a folder in which Vancouver has Tokyo's rules.
func folderWith(t *testing.T, firstLine string) string {
	dir := t.TempDir()
	for name, data := range map[string][]byte{
		SourceFile:          []byte(firstLine + "\nZ America/Vancouver 9 - JST\nL America/Vancouver Not/Installed\n"),
		"America/Vancouver": find(t, Embedded(), "Asia/Tokyo").Data,
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestSuppliedRulesAreUsedOnlyIfTheyAreNewer(t *testing.T) {
	for firstLine, want := range map[string]int{"# version 2999a": 9, "# version 2020a": -7} {
		d, err := Newest(folderWith(t, firstLine))
		if err != nil {
			t.Fatal(err)
		}
		if got := hoursInDecember2026(find(t, d, "America/Vancouver")); got != want {
			t.Errorf("%s: got %d hours, want %d", firstLine, got, want)
		}
		if berlin := find(t, d, "Europe/Berlin"); berlin.Version != Embedded().Version {
			t.Errorf("%s: a zone that the folder lacks has the version %s", firstLine, berlin.Version)
		}
	}
	for folder, want := range map[string]string{folderWith(t, "# none"): "does not start with", t.TempDir(): SourceFile} {
		if _, err := Newest(folder); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
