package agent

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/run/ledger"
)

// Scratch names an agent's private directory. The process above the agent
// chooses the name, so that it can clean up if the agent is killed.
type Scratch struct {
	Name   string
	since  time.Time // before any rank started
	parent string    // the directory of the run that this launch is inside, if any
}

const scratchPrefix = "muster."

// NewScratch returns a name that nobody can guess.
func NewScratch() Scratch { return ScratchNamed(scratchPrefix + strings.ToLower(rand.Text()[:14])) }

// ScratchNamed is the Scratch that the process above has chosen.
func ScratchNamed(name string) Scratch {
	s := Scratch{Name: name, since: fileTimeNow()}
	if ledger.Open().Nested() {
		s.parent = os.Getenv(parentDirVariable)
	}
	return s
}

// fileTimeNow is no later than the time that a file made from now on will have.
func fileTimeNow() time.Time {
	const tick = 10 * time.Millisecond // files' times lag by up to so much
	return time.Now().Add(-tick)
}

// leftovers, in the folder of each run, lists what ranks asked to have removed: a letter, a path, a NUL.
const leftovers = "leftovers"

// parentDirVariable tells a launch inside a rank the directory of that rank's run. Its own goes
// in there, and so is removed even if it is killed together with its parent.
const parentDirVariable = "MUSTER_SCRATCH"

func (s Scratch) places() (dirs []string) {
	bases := []string{s.parent, os.Getenv("TMPDIR"), "/tmp", os.Getenv("XDG_RUNTIME_DIR"), "/dev/shm", "/var/tmp"}
	for _, base := range append(bases, os.Getenv("HOME")) {
		if dir := filepath.Join(base, s.Name); filepath.IsAbs(dir) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// create makes the directory in the first place that will do.
func (s Scratch) create(executable bool) (string, error) {
	var errs []error
	for _, dir := range s.places() {
		var fs unix.Statfs_t
		if executable && unix.Statfs(filepath.Dir(dir), &fs) == nil && fs.Flags&unix.ST_NOEXEC != 0 {
			errs = append(errs, fmt.Errorf("%s is mounted noexec", filepath.Dir(dir)))
		} else if err := os.Mkdir(dir, 0o700); err != nil {
			errs = append(errs, err)
		} else {
			return dir, nil
		}
	}
	return "", fmt.Errorf("found no place for the job's temporary directory; set TMPDIR to one:\n%w",
		errors.Join(errs...))
}

// remember notes a path to remove at the end. It is on disk so that it survives the agent.
func remember(dir, path string, recursive bool) error {
	f, err := os.OpenFile(filepath.Join(dir, leftovers), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	kind := "f"
	if recursive {
		kind = "r"
	}
	_, err = f.WriteString(kind + path + "\x00")
	return errors.Join(err, f.Close())
}

// Remove cleans up after an agent that was killed.
func (s Scratch) Remove() { s.remove(true) }

// remove deletes the directory and what ranks have left elsewhere. Nobody is
// left to hear of a failure, and the ranks have usually removed most themselves.
func (s Scratch) remove(orphans bool) { s.removeFrom(s.places(), orphans) }

func (s Scratch) removeFrom(places []string, orphans bool) {
	for _, dir := range places {
		var stat unix.Stat_t
		if unix.Lstat(dir, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR || int(stat.Uid) != os.Geteuid() {
			continue // another user who has seen the name must not direct what we delete
		}
		if orphans { // first, since the directory is what tells a guard to look for them
			removeOrphanSegments(segmentDir, s.since)
		}
		removeWithLeftovers(dir)
	}
}

// removeWithLeftovers deletes a directory, and what the lists in it name.
func removeWithLeftovers(dir string) {
	if unix.Rmdir(dir) == nil {
		return // most jobs put nothing there
	}
	removeLeftovers(dir)
	// The PMIx server may still be making its two directories, for a rank that has died meanwhile.
	for range 3 {
		if os.RemoveAll(dir) == nil {
			return
		}
	}
}

// removeLeftovers acts on the list in a directory, and on those of the runs and nested launches below it.
func removeLeftovers(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		_, notRun := strconv.Atoi(e.Name())
		if e.IsDir() && (notRun == nil || strings.HasPrefix(e.Name(), scratchPrefix)) {
			removeLeftovers(filepath.Join(dir, e.Name()))
		}
	}
	list, _ := os.ReadFile(filepath.Join(dir, leftovers))
	for entry := range strings.SplitSeq(string(list), "\x00") {
		if path, ok := strings.CutPrefix(entry, "r"); ok {
			_ = os.RemoveAll(path)
		} else if path, ok := strings.CutPrefix(entry, "f"); ok {
			_ = os.Remove(path)
		}
	}
}
