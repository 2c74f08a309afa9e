package comm

import (
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/local"
	"github.com/muster-mpi/muster/internal/wireup"
	"github.com/muster-mpi/muster/internal/wireup/finding"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// Config is all that an engine takes from its surroundings.
type Config struct {
	Getenv func(string) string
	Client wireup.Client
	Warn   func(message string) // tells the user of something that works, but worse than it should
	Exit   func(code int)       // ends this rank after an abort, and does not return
	// OwnThreads says that calls come on the program's own threads, as C's do. Go's scheduler can
	// run nothing else on those, so yielding to it would only cost a hand-off.
	OwnThreads bool
	// LooseOrder lets ranks differ in where their nonblocking collectives come among the blocking ones. The
	// standard does not, but Open MPI and MPICH do, and mpi4py depends on it.
	LooseOrder bool
	Parker     Parker        // if not nil, the program's calls sleep in it
	Program    stall.Program // nil for Go

	Allocations *transport.Allocations // those of MPI_Alloc_mem; nil for Go

	Checked bool // the rank runs under --check, as all of its job must

	// The rest is for ranks that share a process.

	Report  func(finding.Finding) // if not nil, the rank is checked, and this takes the findings
	Network *local.Network        // if not nil, it carries all messages
	Aborted <-chan struct{}       // closing it fails the engine with ErrAborted
	Watch   func(*Engine)         // if not nil, it watches for a deadlock instead of the launcher
	Host    string                // if not empty, the host to pretend to be on; TCP then stays on loopback
	Root    fs.FS                 // if not nil, it stands for the host's /dev and /sys
}

// Parker is a way to sleep outside Go's scheduler.
type Parker interface {
	// Park blocks while the word is 0, or returns at once if the caller is to sleep as a goroutine does.
	Park(word *atomic.Uint32)
	// Unpark sets the word, and ends a Park on it.
	Unpark(word *atomic.Uint32)
}

// ProcessConfig returns the Config of a rank that is a process of its own.
func ProcessConfig() Config {
	return Config{Getenv: os.Getenv, Exit: os.Exit, Warn: func(message string) { fmt.Fprintln(os.Stderr, "mpi:", message) }}
}

// Option changes a Config. Its method is hidden so that package mpi, which hands
// options to programs, does not make Config part of its API.
type Option interface{ apply(*Config) }

// OptionFunc is a function as an Option.
type OptionFunc func(*Config)

func (f OptionFunc) apply(c *Config) { f(c) }

// Apply changes c by an option.
func (c *Config) Apply(o Option) { o.apply(c) }
