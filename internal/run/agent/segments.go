package agent

import (
	"os"
	"path/filepath"
	"regexp"
	"time"

	"golang.org/x/sys/unix"
)

const segmentDir = "/dev/shm"

// segmentNames matches the shared memory of C libraries that a killed rank can leave behind. They tell no
// launcher of most of it, as they unlink it once mapped; of the rest they cannot tell an agent that has died.
const segmentNames = `^(mpich_shar_tmp[[:alnum:]]{6}|open_mpi\.\d{4}|ucx_shm_posix_[0-9a-f]+|` +
	`(osc_rdma|osc_sm|vader_segment|sm_segment)\..+\.[0-9a-f]{5,8}(\.\d[0-9a-fx]*){1,2})$` // host, job, and communicator or rank

// removeOrphanSegments deletes such files that the user has made since a time, and that
// no process can write to, by descriptor or mapping. Their names do not tell whose job
// they belong to, but each library holds its file so for as long as it needs it.
func removeOrphanSegments(dir string, since time.Time) {
	// settle outlasts the moment between a file's creation and its first descriptor.
	const settle = 20 * time.Millisecond
	entries, _ := os.ReadDir(dir) // a host without the directory has nothing in it
	names := regexp.MustCompile(segmentNames)
	var suspects []*os.File
	for _, entry := range entries {
		if !names.MatchString(entry.Name()) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		var stat unix.Stat_t
		if unix.Lstat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || int(stat.Uid) != os.Geteuid() || time.Unix(stat.Ctim.Unix()).Before(since) {
			continue
		}
		if f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0); err == nil {
			defer f.Close()
			suspects = append(suspects, f)
		}
	}
	if suspects != nil {
		time.Sleep(settle)
	}
	for _, f := range suspects {
		if isOrphan(f) {
			_ = os.Remove(f.Name()) // nobody is left to hear of a failure
		}
	}
}

// isOrphan reports whether a file is unused and still has its name. Both stay so until f is closed.
func isOrphan(f *os.File) bool {
	// Of two agents that clean up at once, only one may unlink: Open MPI reuses the name at once.
	if unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		return false
	}
	// The kernel grants a read lease only if nobody, in any container, can write by descriptor or mapping.
	if _, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK); err != nil {
		return false
	}
	var stat unix.Stat_t
	return unix.Fstat(int(f.Fd()), &stat) == nil && stat.Nlink > 0
}
