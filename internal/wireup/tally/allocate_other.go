//go:build !linux

package tally

import "os"

func allocate(f *os.File, size int64) error { return f.Truncate(size) }
