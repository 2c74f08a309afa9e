// Command libmpi builds the C library from the module in the current folder: go run ./tools/libmpi DEST.
package main

import (
	"context"
	"log"
	"os"

	"github.com/muster-mpi/muster/internal/libmpi/build"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: go run ./tools/libmpi DEST")
	}
	if err := build.Tree(context.Background(), build.Options{Source: ".", Dest: os.Args[1], CC: os.Getenv("CC")}); err != nil {
		log.Fatal(err)
	}
}
