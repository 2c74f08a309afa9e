//go:build !linux

package stall

import "time"

// nextTimer cannot tell here.
func nextTimer() time.Duration { return 0 }
