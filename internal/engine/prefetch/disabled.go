//go:build noprefetch

package prefetch

// Enabled is whether this build prefetches. A pass whose only purpose is to prefetch is guarded by it.
const Enabled = false
