// Profiled deadlocks, with all that a program may have running to watch it.
package main

import (
	"context"
	"io"
	"net"
	"net/http"
	_ "net/http/pprof"
	"os"
	"os/signal"
	"runtime/pprof"

	"github.com/muster-mpi/muster/mpi"
)

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		_, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		defer stop()
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		go func() { panic(http.Serve(listener, nil)) }()
		if err := pprof.StartCPUProfile(io.Discard); err != nil {
			return err
		}
		_, err = mpi.Recv(world, []int{0}, 1-world.Rank(), 7)
		return err
	})
}
