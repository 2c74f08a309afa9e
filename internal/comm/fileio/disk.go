package fileio

import (
	"cmp"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/muster-mpi/muster/internal/errclass"
)

// system is a kind of file system.
type system int

const (
	local    system = iota // this host's kernel has the only cache, and reserves room as it takes a write
	coherent               // hosts see each other's writes, as on Lustre; a write may fail after it has returned
	nfs                    // each host has a cache that the others' writes do not reach
)

// disk is one rank's descriptor. Its errors have classes.
type disk struct {
	file   *os.File
	system system
	eager  bool        // it takes long writes sooner into room that has been reserved
	dirty  atomic.Bool // it has been written to since the last sync

	using sync.RWMutex // keeps fd from being closed, and so given to another file, during a read or a write
	fd    int          // file's, or -1 once that is closed
}

// classify gives an error of the operating system's its class.
func classify(err error) error {
	if err == nil {
		return nil
	}
	class := errclass.IO
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.ENOENT:
		class = errclass.NoSuchFile
	case syscall.EEXIST:
		class = errclass.FileExists
	case syscall.EACCES, syscall.EPERM:
		class = errclass.Access
	case syscall.EROFS:
		class = errclass.ReadOnly
	case syscall.ENOSPC, syscall.EFBIG:
		class = errclass.NoSpace
	case syscall.EDQUOT:
		class = errclass.Quota
	case syscall.ETXTBSY, syscall.EBUSY:
		class = errclass.FileInUse
	case syscall.ENAMETOOLONG, syscall.ENOTDIR, syscall.EISDIR, syscall.ELOOP:
		class = errclass.BadFile
	}
	return class.Errorf("%w", err)
}

// withFreshNames tries again if a file is missing, since an NFS client remembers that for up to a minute after another
// host has made the file.
func withFreshNames(name string, try func() error) error {
	err := try()
	if errors.Is(err, syscall.ENOENT) {
		refreshFolders(name)
		err = try()
	}
	return err
}

// open also returns the file's size, and the unit in which its file system likes to be written.
func (d *disk) open(name string, flag int, permissions os.FileMode, manyHosts bool) (size, unit int, err error) {
	err = withFreshNames(name, func() (err error) {
		// os.OpenFile would spend five more system calls on finding that it cannot poll the file.
		for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
			d.fd, err = syscall.Open(name, flag|syscall.O_CLOEXEC, uint32(permissions))
		}
		return err
	})
	if err != nil {
		return 0, 0, classify(&os.PathError{Op: "open", Path: name, Err: err})
	}
	d.file = os.NewFile(uintptr(d.fd), name)
	info, err := d.file.Stat()
	if err != nil {
		return 0, 0, classify(err)
	} else if info.IsDir() {
		return 0, 0, classify(&os.PathError{Op: "open", Path: name, Err: syscall.EISDIR})
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		unit = int(stat.Blksize)
	}
	// A host writes back whole pages of its cache, and would undo what another has written to the same page.
	d.system, d.eager = systemOf(d.file)
	if d.system == nfs && manyHosts && flag&(os.O_WRONLY|os.O_RDWR) != 0 {
		err = bypassCache(d.file)
	}
	return int(info.Size()), unit, classify(err)
}

// read fills b, or as much of it as the file has.
func (d *disk) read(b []byte, offset int) (int, error) { return d.move(false, b, offset) }

func (d *disk) write(b []byte, offset int) error {
	_, err := d.move(true, b, offset)
	return err
}

// longestCall is the most that every system takes in one call.
const longestCall = 1 << 30

// move is a read or a write. It makes the system calls itself, and not through os.File, for the reason given at [File.Do].
func (d *disk) move(write bool, b []byte, offset int) (done int, err error) {
	if len(b) >= detourSize {
		if write {
			d.expect(offset, len(b))
		}
		if d.needsDetour(write, b, offset) {
			return d.detour(write, b, offset)
		}
	}
	d.using.RLock()
	for done < len(b) {
		var n int
		if rest := b[done:min(len(b), done+longestCall)]; write {
			n, err = syscall.Pwrite(d.fd, rest, int64(offset+done))
		} else {
			n, err = syscall.Pread(d.fd, rest, int64(offset+done))
		}
		if n > 0 {
			done += n
		} else if !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	d.using.RUnlock()
	if write && !d.dirty.Load() {
		d.dirty.Store(true)
	}
	switch {
	case write && done < len(b):
		err = classify(&os.PathError{Op: "write", Path: d.file.Name(), Err: cmp.Or(err, io.ErrShortWrite)})
	case err != nil:
		err = classify(&os.PathError{Op: "read", Path: d.file.Name(), Err: err})
	}
	return done, err
}

// leastExpected is long enough that reserving it apart does not fragment a file.
const leastExpected = 8 << 20

// expect says that n bytes are about to be written. On ext4 that saves a quarter of the time.
func (d *disk) expect(offset, n int) {
	if d.eager && n >= leastExpected {
		reserveUnseen(d.file, offset, n)
	}
}

func (d *disk) size() (int, error) {
	if d.system == nfs {
		refreshSize(d.file)
	}
	info, err := d.file.Stat()
	if err != nil {
		return 0, classify(err)
	}
	return int(info.Size()), nil
}

func (d *disk) truncate(size int) error {
	d.dirty.Store(true)
	return classify(d.file.Truncate(int64(size)))
}

// allocate makes room for size bytes. Where the file system has no call for that, it writes zeros after the end.
func (d *disk) allocate(size int) error {
	d.dirty.Store(true)
	if err := reserve(d.file, size); !errors.Is(err, errors.ErrUnsupported) {
		return classify(err)
	}
	at, err := d.size()
	for zeros := make([]byte, stageSize); err == nil && at < size; at += len(zeros) {
		err = d.write(zeros[:min(len(zeros), size-at)], at)
	}
	return err
}

// flush sends what has been written to the storage.
func (d *disk) flush() error {
	if !d.dirty.Swap(false) {
		return nil
	}
	if err := d.file.Sync(); !errors.Is(err, syscall.EINVAL) { // which a device such as /dev/null gives
		return classify(err)
	}
	return nil
}

// forget makes later reads see what other hosts have flushed.
func (d *disk) forget() {
	if d.system == nfs {
		dropCache(d.file)
	}
}

// close flushes first where that is the only way to learn that a write has failed.
func (d *disk) close() (err error) {
	if d.file == nil {
		return nil
	} else if d.system != local {
		err = d.flush()
	}
	d.using.Lock()
	defer d.using.Unlock()
	d.fd = -1
	if failure := d.file.Close(); err == nil {
		err = classify(failure)
	}
	return err
}

// Delete removes a file.
func Delete(name string) error {
	if err := withFreshNames(name, func() error { return syscall.Unlink(name) }); err != nil {
		return classify(&os.PathError{Op: "remove", Path: name, Err: err})
	}
	return nil
}
