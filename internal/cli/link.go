package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-mpi/muster/internal/run/clib"
)

func linkCommand() *cobra.Command {
	var compilers bool
	cmd := &cobra.Command{
		Use:   "link DIR",
		Short: "Put mpirun and mpiexec links to muster in a folder; nothing there is overwritten",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			names := []string{"mpirun", "mpiexec"}
			for _, l := range clib.Languages() {
				if compilers {
					names = append(names, l.Wrappers...)
				}
			}
			return makeLinks(args[0], names)
		},
	}
	cmd.Flags().BoolVar(&compilers, "compilers", false,
		"also link mpicc, mpicxx, mpic++, mpifort, mpif90 and mpif77, for muster's MPI library")
	return cmd
}

func sameFile(a, b string) bool {
	x, err1 := os.Stat(a)
	y, err2 := os.Stat(b)
	return err1 == nil && err2 == nil && os.SameFile(x, y)
}

func makeLinks(dir string, names []string) error {
	if dir == "" {
		return errors.New("the folder's name is empty; is a shell variable unset?")
	}
	self, err := os.Executable()
	if err != nil {
		return internal(err)
	}
	var missing []string
	for _, name := range names {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err != nil {
			missing = append(missing, path)
		} else if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("%s is a link that leads nowhere; delete it, and run this again", path)
		} else if !sameFile(path, self) {
			return fmt.Errorf("%s is there already, and is not this muster; choose another folder, and put that earlier on PATH", path)
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, path := range missing {
		if err := os.Symlink(self, path); err != nil {
			return err
		}
	}
	last := len(names) - 1
	fmt.Printf("%s and %s in %s are muster.\n", strings.Join(names[:last], ", "), names[last], dir)
	if slices.ContainsFunc(names, func(name string) bool {
		found, _ := exec.LookPath(name)
		return !sameFile(found, self)
	}) {
		fmt.Println("To use them, put that folder first on PATH.")
	}
	if isFromGoRun(self) {
		fmt.Fprintln(os.Stderr, "muster: warning: Go will delete the binary that `go run` has built, so these links will break; "+
			"delete them, install muster with `make install` or `go install`, and link that one")
	}
	return nil
}

// isFromGoRun goes by how Go names a binary in its temporary folder and in its cache, since either may be anywhere.
func isFromGoRun(path string) bool {
	return regexp.MustCompile(`/(go-build\d+/b\d+/exe|[0-9a-f]{64}-d)/[^/]+$`).MatchString(path)
}
