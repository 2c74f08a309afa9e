package mpi_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/mpi"
)

func TestWinProcesses(t *testing.T) {
	out, _ := launch(t, 3, func(c *mpi.Comm) error {
		windows(t, c)
		if t.Failed() {
			return errors.New("failed")
		}
		return nil
	})
	wantSuccess(t, out)
}

func TestWinCopiesDenied(t *testing.T) {
	out, _ := launch(t, 3, func(c *mpi.Comm) error {
		if c.Rank() == 1 {
			if err := denyCopies(); err != nil {
				return fmt.Errorf("no seccomp: %w", err)
			}
		}
		windows(t, c)
		if t.Failed() {
			return errors.New("failed")
		}
		return nil
	})
	wantSuccess(t, out)
}

func TestWinMemoryShortage(t *testing.T) {
	out, _ := launch(t, 2, func(c *mpi.Comm) error {
		if err := unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 50_000_000, Max: 50_000_000}); err != nil {
			return err
		}
		_, err := mpi.NewWin[byte](c, c.Rank()*60_000_000)
		want := []string{"rank 1 could not", "50000000"}[c.Rank()]
		if !errors.Is(err, mpi.ErrResource) || !strings.Contains(err.Error(), want) {
			return fmt.Errorf("want a shortage that says %q: %w", want, err)
		}
		return c.Barrier()
	})
	wantSuccess(t, out)
}
