// Fabric does what goes wrong over libfabric unless the library takes care. Its arguments name the cases.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"
	"unsafe"

	"github.com/muster-mpi/muster/mpi"
)

const mib = 1 << 20

func main() {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP) // before libfabric is loaded
	cases := map[string]func(*mpi.Comm) error{
		"exchange": exchange, "reuse": reuse, "slow": slow, "sleep": sleep,
		"signals": func(*mpi.Comm) error { return signals(caught) },
	}
	mpi.Main(func(world *mpi.Comm) error {
		for _, name := range os.Args[1:] {
			if err := cases[name](world); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		err := world.Barrier()
		if err == nil && world.Rank() == 0 {
			fmt.Println("ok")
		}
		return err
	})
}

func message(size, rank, round int) []byte {
	return bytes.Repeat([]byte{byte(1 + rank), byte(1 + round)}, size/2)
}

// shift sends to the rank so many places on, from and to new memory.
func shift(world *mpi.Comm, places, size, round int) (src, dst []byte, err error) {
	own, n := world.Rank(), world.Size()
	from := (own + n - places) % n
	src, dst = message(size, own, round), make([]byte, size)
	if _, err = mpi.Sendrecv(world, dst, from, 0, src, (own+places)%n, 0); err == nil &&
		bytes.Count(dst, message(2, from, round)) != size/2 {
		err = fmt.Errorf("wrong data from rank %d in round %d", from, round)
	}
	return src, dst, err
}

// exchange has each pair pass messages that are injected, copied and read.
func exchange(world *mpi.Comm) error {
	for places := 1; places < world.Size(); places++ {
		for round, size := range []int{8, 4000, mib} {
			if _, _, err := shift(world, places, size, round); err != nil {
				return err
			}
		}
	}
	return nil
}

// reuse gives its buffers' pages back to the kernel, and sends from and to the same addresses again.
func reuse(world *mpi.Comm) error {
	seen, again := map[uintptr]bool{}, 0
	for round := range 8 {
		src, dst, err := shift(world, 1, mib, round)
		if err != nil {
			return err
		}
		for _, b := range [][]byte{src, dst} {
			address := uintptr(unsafe.Pointer(&b[0]))
			if seen[address] {
				again++
			}
			seen[address] = true
		}
		debug.FreeOSMemory()
	}
	again, err := mpi.AllreduceValue(world, again, mpi.Sum)
	if err == nil && again == 0 {
		err = errors.New("no address was used twice, so nothing was shown")
	}
	return err
}

// slow is one message, for a link on which it takes seconds.
func slow(world *mpi.Comm) error {
	_, err := mpi.Sendrecv(world, make([]byte, 5*mib), 1-world.Rank(), 0, make([]byte, 5*mib), 1-world.Rank(), 0)
	return err
}

// sleep has the other ranks wait for rank 0, for which they must not keep a CPU busy.
func sleep(world *mpi.Comm) error {
	const nap = 2 * time.Second
	used := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := used()
	if world.Rank() == 0 {
		time.Sleep(nap)
	}
	err := world.Barrier()
	if spent := used() - before; err == nil && spent > nap/8 {
		err = fmt.Errorf("a wait of %v took %v of CPU time", nap, spent)
	}
	return err
}

// signals needs Go's own handlers to be in place still.
func signals(caught chan os.Signal) (err error) {
	for _, s := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if err := syscall.Kill(os.Getpid(), s); err != nil {
			return err
		}
		<-caught
	}
	defer func() {
		if recover() == nil {
			err = errors.New("a nil pointer did not panic")
		}
	}()
	var nowhere *int
	*nowhere = 1
	return nil
}
