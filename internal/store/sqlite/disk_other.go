//go:build !linux

package sqlite

import "os"

func allocate(file *os.File, from, to int64) error { return fillWithNoise(file, from, to) }
