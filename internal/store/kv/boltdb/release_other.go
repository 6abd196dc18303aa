//go:build !linux

package boltdb

import bolt "go.etcd.io/bbolt"

func releasePages(*bolt.Tx) {}
