package face

import (
	"math/bits"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/pulse"
)

// This file fits Go's scheduler and the engine to threads that are the program's.

// guest is the state of that.
type guest struct {
	attaching sync.Mutex
	attached  bool
	anyThread atomic.Bool // another thread may call while one waits: the program has been told so, or has had two call
}

// Attach readies the calling thread, which is one of so many of the program's that use the library.
func (l *Library) Attach(threads int) {
	growStack(false)
	l.attaching.Lock()
	defer l.attaching.Unlock()
	// A thread keeps its processor when it returns to the program, and the library's goroutines need some too.
	const spare, most = 3, 256
	want := min(1<<bits.Len(uint(threads+spare-1)), most)
	if !l.attached || want > runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(want)
	}
	if l.attached {
		l.anyThread.Store(true)
	} else {
		pulse.Start()
	}
	l.attached = true
}

// growStack gives the goroutine a stack of 1 MiB without touching it. A signal handler that lacks SA_ONSTACK runs
// there if it interrupts a call. The library is built so that stacks never shrink.
//
//go:noinline
func growStack(touch bool) {
	if touch {
		var a, b, c, d, e stackPart
		use(&a, &b, &c, &d, &e)
	}
}

// stackPart is nearly the largest variable that Go keeps on a stack.
type stackPart [120 << 10]byte

//go:noinline
func use(...*stackPart) {}

// asGuest adds to a configuration what a C program needs.
func (l *Library) asGuest(config comm.Config) comm.Config {
	config.OwnThreads, config.LooseOrder, config.Parker = true, true, (*parker)(l)
	if strings.Contains(l.getenv("LD_PRELOAD"), "/vgpreload_") { // valgrind would not see what a peer writes
		config.Apply(comm.WithSetting("btl_vader_single_copy_mechanism", "none"))
	}
	return config
}

// parker has the program's threads sleep in C, from where a debugger finds the program's frames.
type parker Library

const briefPark = time.Millisecond

func (p *parker) Park(word *atomic.Uint32) {
	wait := func(limit time.Duration) bool {
		return byte((*Library)(p).call(Address(p.setup.Wait), uintptr(unsafe.Pointer(word)), uintptr(limit))) != 0
	}
	if !wait(briefPark) || word.Load() != 0 {
		return
	}
	// If Go's poller has last woken this thread, none is polling now. A new goroutine starts one.
	go func() {}()
	for word.Load() == 0 {
		wait(0)
	}
}

func (*parker) Unpark(word *atomic.Uint32) {
	const futexWakePrivate = 1 | 128
	word.Store(1)
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWakePrivate, 1) // it cannot fail
}

// aside runs f on another goroutine, and parks meanwhile. It is for what may wait long for the launcher.
func (l *Library) aside(f func()) {
	var fault any
	var done atomic.Uint32
	finished := make(chan struct{})
	go func() {
		defer func() {
			fault = recover()
			close(finished)
			(*parker)(l).Unpark(&done)
		}()
		f()
	}()
	(*parker)(l).Park(&done)
	if <-finished; fault != nil {
		panic(fault)
	}
}
