// Command muster places, binds and launches MPI programs. Called as mpirun or
// mpiexec, it is `muster run`.
package main

import (
	"os"

	"github.com/muster-mpi/muster/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
