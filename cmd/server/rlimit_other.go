//go:build !linux

package main

import "math"

func resourceLimit() uint64 { return math.MaxUint64 }
