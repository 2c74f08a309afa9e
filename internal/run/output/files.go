package output

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
)

// files copies each rank's output into files of its own, named as Open MPI names them.
type files struct {
	options cmdline.Output
	fail    func(error)
	maxOpen int // between writes

	mu      sync.Mutex
	prefix  prefixer
	midLine map[string]bool // the files that do not end in a line end
	digits  map[int]int     // of the highest rank, by job
	open    map[string]*os.File
	broken  bool
}

func newFiles(options cmdline.Output, fail func(error)) *files {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // else the usual limit is assumed
	return &files{
		options: options, fail: fail, maxOpen: int(min(limit.Cur/4, 4096)),
		midLine: map[string]bool{}, digits: map[int]int{}, open: map[string]*os.File{},
	}
}

func (fs *files) path(job, rank int, stderr bool) string {
	number := fmt.Sprintf("%0*d", fs.digits[job], rank)
	stream := "out"
	if stderr {
		stream = "err"
	}
	if fs.options.File != "" {
		return fs.options.File + "." + strconv.Itoa(job) + "." + number + "." + stream
	}
	folder := strconv.Itoa(job)
	if fs.options.NoJobID && job == 1 {
		folder = ""
	}
	return filepath.Join(fs.options.Dir, folder, "rank."+number, "std"+stream)
}

// create empties the files of some ranks of a job of a size.
func (fs *files) create(job, size int, ranks []int) error {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.digits[job] = len(strconv.Itoa(size - 1))
	for _, rank := range ranks {
		out := fs.path(job, rank, false)
		err := os.MkdirAll(filepath.Dir(out), 0o777)
		if err == nil {
			err = os.WriteFile(out, nil, 0o666)
		}
		if err == nil && !fs.options.Merge {
			err = os.WriteFile(fs.path(job, rank, true), nil, 0o666)
		}
		if err != nil {
			return fmt.Errorf("cannot make the output files: %w", err)
		}
	}
	return nil
}

func (fs *files) write(frame piece) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.broken || len(frame.Data) == 0 {
		return
	}
	path := fs.path(frame.Job, frame.Rank, frame.Stderr)
	fs.note(fs.add(path, fs.prefix.apply(frame, fs.midLine[path])))
	if delete(fs.midLine, path); frame.Data[len(frame.Data)-1] != '\n' {
		fs.midLine[path] = true
	}
}

func (fs *files) add(path string, data []byte) (err error) {
	if len(fs.open) >= fs.maxOpen {
		fs.closeAll()
	}
	f := fs.open[path]
	if f == nil {
		if f, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666); err != nil {
			return err
		}
		fs.open[path] = f
	}
	_, err = f.Write(data)
	return err
}

func (fs *files) note(err error) {
	if err != nil && !fs.broken {
		fs.broken = true
		fs.fail(err)
	}
}

func (fs *files) closeAll() {
	var errs []error
	for _, f := range fs.open {
		errs = append(errs, f.Close()) // a network file system may report a full disk only now
	}
	clear(fs.open)
	fs.note(errors.Join(errs...))
}

func (fs *files) close() {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.closeAll()
}
