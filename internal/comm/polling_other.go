//go:build !linux

package comm

import "time"

func sleepUnseen(d time.Duration) { time.Sleep(d) }
