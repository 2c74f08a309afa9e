// Command libmpi builds the C library from the module in the current folder: go run ./tools/libmpi DEST.
// A muster from the same sources in DEST/bin uses it.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"

	"github.com/muster-mpi/muster/internal/libmpi/build"
	"github.com/muster-mpi/muster/internal/run/clib"
)

func main() {
	log.SetFlags(0)
	o := build.Options{Source: "."}
	flag.StringVar(&o.CC, "cc", os.Getenv("CC"), "the C compiler")
	flag.StringVar(&o.GOARCH, "arch", "", "the architecture that it compiles for, if not this machine's")
	flag.BoolVar(&o.Werror, "werror", true, "fail if it warns")
	headers := flag.Bool("headers", false, "only write each interface's headers, into DEST/INTERFACE")
	if flag.Parse(); flag.NArg() != 1 || flag.Arg(0) == "" {
		log.Fatal("usage: go run ./tools/libmpi [FLAGS] DEST; -help lists the flags")
	}
	o.Dest = flag.Arg(0)
	var err error
	if *headers {
		err = build.Headers(o.Dest)
	} else {
		err = buildAndStamp(o)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func buildAndStamp(o build.Options) error {
	ctx, reset := signal.NotifyContext(context.Background(), os.Interrupt)
	defer reset()
	tree := clib.Tree(o.Dest)
	if err := tree.Unstamp(); err != nil {
		return err
	}
	if err := build.Tree(ctx, o); err != nil {
		return err
	}
	if err := tree.AddModules(); err != nil { // muster fort tries again, and C does not need them
		log.Print("the Fortran modules are left out: ", err)
	}
	return tree.Stamp()
}
