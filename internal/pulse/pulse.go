// Package pulse gets round a fault of Go 1.26's runtime.
//
// When that stops the world, for a collection or for a list of the goroutines, it can overlook a thread that has just
// entered a system call or C. Its monitor thread would put that right, but sleeps until the next timer is due, or else
// for a minute at a time. If the call waits for one of the goroutines that have been stopped, the process hangs that long.
package pulse

import "time"

// period bounds such a hang. Each beat wakes a few threads, which takes about 0.2 ms of CPU time.
const period = time.Second

// Start keeps a timer pending for the rest of the process's life, but for the moment of each beat. It is not for a Go
// program's ranks, where a timer means that the program may yet go on.
func Start() { time.AfterFunc(period, Start) }
