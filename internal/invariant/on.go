//go:build invariants

package invariant

// Enabled is whether this build checks invariants.
const Enabled = true
