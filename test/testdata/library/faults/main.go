// Faults does what once went wrong in a real process. Its argument names the case.
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/muster-mpi/muster/mpi"
)

const longerThanDetection = 5 * time.Second

func main() {
	mpi.Main(map[string]func(*mpi.Comm) error{
		"second-init": secondInit, "parent": parent, "child": child, "sum": sum,
		"deferred-error": deferredError, "deferred-panic": deferredPanic, "details": details,
		"cancel": cancelLater, "send": sendLater, "far-timer": farTimer, "stopped-timer": stoppedTimer, "server": server,
		"busy-goroutine": busyGoroutine, "computing-target": computingTarget,
	}[os.Args[1]])
}

func sum(world *mpi.Comm) error {
	x := make([]int, 100_000)
	x[0] = 1
	w, err := mpi.NewWin[int](world, 1)
	if err != nil {
		return err
	}
	if err := errors.Join(w.Fence(), w.Accumulate(x[:1], 0, 0, mpi.Sum), w.Fence(), mpi.Allreduce(world, x, x, mpi.Sum)); err != nil {
		return err
	}
	if world.Rank() == 0 {
		fmt.Println("sums", x[0], w.Local()[0])
	}
	return w.Close()
}

func secondInit(world *mpi.Comm) error {
	if _, err := mpi.Init(); !errors.Is(err, mpi.ErrLaunch) {
		return errors.Join(errors.New("the second Init was not refused"), err)
	}
	return sum(world)
}

func child(world *mpi.Comm) error {
	return fmt.Errorf("the child has joined, as rank %d", world.Rank())
}

func parent(world *mpi.Comm) error {
	if out, err := exec.Command(os.Args[0], "child").CombinedOutput(); world.Rank() == 0 {
		fmt.Printf("%s%v\n", out, err)
	}
	return sum(world)
}

func deferredError(world *mpi.Comm) error {
	w, err := mpi.NewWin[int](world, 1)
	if err != nil {
		return err
	}
	defer w.Close()
	if world.Rank() == 1 {
		return errors.New("cannot read input")
	}
	return world.Barrier()
}

func deferredPanic(world *mpi.Comm) (err error) {
	defer func() { err = world.Barrier() }()
	if world.Rank() == 1 {
		panic("my bug")
	}
	_, err = mpi.Recv(world, []int{0}, 1, 0)
	return err
}

func details(world *mpi.Comm) error {
	solver, err := world.Dup()
	x := []int{0}
	switch world.Rank() {
	case 0:
		solver.SetName("solver")
		if err = mpi.Send(world, x, 1, 8); err == nil {
			_, err = mpi.Iallreduce(solver, x, x, mpi.Sum).Wait()
		}
	case 1:
		_, err = mpi.Recv(world, x, 0, 7)
	}
	return err
}

func cancelLater(world *mpi.Comm) error {
	ctx, stop := context.WithTimeout(context.Background(), longerThanDetection)
	defer stop()
	r := mpi.Irecv(world, []int{0}, mpi.AnySource, 0)
	context.AfterFunc(ctx, func() { r.Cancel() })
	if _, err := r.Wait(); !errors.Is(err, mpi.ErrCanceled) {
		return errors.Join(errors.New("not canceled"), err)
	}
	return nil
}

func receive(world *mpi.Comm) error {
	_, err := mpi.Recv(world, []int{0}, mpi.AnySource, 0)
	return err
}

func sendToAll(world *mpi.Comm) {
	for rank := range world.Size() {
		if err := mpi.Send(world, []int{0}, rank, 0); err != nil {
			panic(err)
		}
	}
}

func sendLater(world *mpi.Comm) error {
	if world.Rank() == 0 {
		time.AfterFunc(longerThanDetection, func() { sendToAll(world) })
	}
	return receive(world)
}

func farTimer(world *mpi.Comm) error {
	time.AfterFunc(time.Hour, func() {})
	return receive(world)
}

func stoppedTimer(world *mpi.Comm) error {
	time.AfterFunc(time.Hour, func() {}).Stop()
	return receive(world)
}

// server gives out work when it is asked to, on the port that it prints.
func server(world *mpi.Comm) error {
	if world.Rank() == 0 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		fmt.Println(listener.Addr())
		go func() {
			panic(http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { sendToAll(world) })))
		}()
	}
	return receive(world)
}

// fallAsleep has rank 1 wait for long enough that its whole process goes idle.
func fallAsleep(world *mpi.Comm) (err error) {
	for i := 0; i < 2 && err == nil; i++ {
		if world.Rank() == 0 {
			time.Sleep(300 * time.Millisecond)
		}
		err = world.Barrier()
	}
	return err
}

// compute keeps the rank's only thread busy, without a system call, until done.
func compute(done *atomic.Bool) {
	for !done.Load() {
	}
}

func busyGoroutine(world *mpi.Comm) error {
	err := fallAsleep(world)
	var done atomic.Bool
	go compute(&done)
	defer done.Store(true)
	for i := 0; i < 20 && err == nil; i++ {
		if world.Rank() == 0 {
			time.Sleep(5 * time.Millisecond)
		}
		_, err = mpi.Sendrecv(world, []int{0}, 1-world.Rank(), 0, []int{1}, 1-world.Rank(), 0)
	}
	return err
}

// computingTarget has rank 1 compute until a timer fires, a collective ends and rank 0 writes to its window.
func computingTarget(world *mpi.Comm) error {
	w, err := mpi.NewWin[int32](world, 1)
	if err == nil {
		err = fallAsleep(world)
	}
	if err != nil {
		return err
	}
	x := make([]float64, 1<<17)
	r := mpi.Iallreduce(world, x, x, mpi.Sum)
	if world.Rank() == 0 {
		_, err = r.Wait()
		return errors.Join(err, w.Lock(1), w.Put([]int32{1}, 1, 0), w.Unlock(1), w.Close())
	}
	var fired atomic.Bool
	time.AfterFunc(time.Millisecond, func() { fired.Store(true) })
	compute(&fired)
	for flag := &w.Local()[0]; atomic.LoadInt32(flag) == 0; {
	}
	_, err = r.Wait()
	return errors.Join(err, w.Close())
}
