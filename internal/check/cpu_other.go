//go:build !unix

package check

import "time"

// processCPU is not known, so the process is taken to run all the time.
func processCPU() time.Duration { return time.Duration(time.Now().UnixNano()) }
