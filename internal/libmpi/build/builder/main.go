// Command builder builds the library on first use. muster compiles it from the sources that it carries.
//
//	builder DEST CC
package main

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/muster-mpi/muster/internal/libmpi/build"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: builder DEST CC")
	}
	ctx, reset := signal.NotifyContext(context.Background(), os.Interrupt)
	defer reset()
	o := build.Options{Source: ".", Dest: os.Args[1], CC: os.Args[2], Werror: os.Getenv("MUSTER_WERROR") != ""}
	if err := build.Tree(ctx, o); err != nil {
		log.Fatal(err)
	}
}
