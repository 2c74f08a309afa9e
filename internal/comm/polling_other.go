//go:build !linux

package comm

import "time"

// SleepUnseen is an ordinary sleep here.
func SleepUnseen(d time.Duration) { time.Sleep(d) }
