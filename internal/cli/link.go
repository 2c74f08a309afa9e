package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"
)

func linkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "link DIR",
		Short: "Put mpirun and mpiexec links to muster in a folder; nothing there is overwritten",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return makeLinks(args[0]) },
	}
}

func sameFile(a, b string) bool {
	x, err1 := os.Stat(a)
	y, err2 := os.Stat(b)
	return err1 == nil && err2 == nil && os.SameFile(x, y)
}

func makeLinks(dir string) error {
	if dir == "" {
		return errors.New("the folder's name is empty; is a shell variable unset?")
	}
	self, err := os.Executable()
	if err != nil {
		return internal(err)
	}
	var missing []string
	for _, name := range []string{"mpirun", "mpiexec"} {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err != nil {
			missing = append(missing, path)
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
	fmt.Printf("mpirun and mpiexec in %s are muster.\n", dir)
	if found, _ := exec.LookPath("mpirun"); !sameFile(found, self) {
		fmt.Println("To use them, put that folder first on PATH.")
	}
	return nil
}
