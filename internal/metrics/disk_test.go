//go:build linux || darwin || windows

package metrics

import (
	"path/filepath"
	"testing"
)

func TestDiskGauges(t *testing.T) {
	m := New()
	watch := func(folder string) (free, size float64) {
		m.WatchDisk(folder)
		families, err := m.registry.Gather()
		if err != nil {
			t.Fatal(err)
		}
		values := map[string]float64{}
		for _, family := range families {
			values[family.GetName()] = family.GetMetric()[0].GetGauge().GetValue()
		}
		return values["errata_filesystem_free_bytes"], values["errata_filesystem_size_bytes"]
	}
	if free, size := watch(t.TempDir()); free <= 0 || free > size {
		t.Errorf("%v bytes of %v are free", free, size)
	}
	if free, size := watch(filepath.Join(t.TempDir(), "missing")); free != 0 || size != 0 {
		t.Errorf("a missing folder has %v bytes of %v free", free, size)
	}
}
