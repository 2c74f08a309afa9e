package fileio

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const zfsMagic = 0x2fc12fc1

// systemOf also says whether reserving room speeds a write up.
func systemOf(f *os.File) (_ system, eager bool) {
	var s unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &s) != nil {
		return coherent, false
	}
	switch uint32(s.Type) {
	case unix.NFS_SUPER_MAGIC:
		return nfs, false
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, zfsMagic,
		unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		return local, s.Type == unix.EXT4_SUPER_MAGIC
	}
	return coherent, false
}

// bypassCache is for NFS, where direct I/O needs no alignment.
func bypassCache(f *os.File) error {
	flags, err := unix.FcntlInt(f.Fd(), unix.F_GETFL, 0)
	if err == nil {
		_, err = unix.FcntlInt(f.Fd(), unix.F_SETFL, flags|unix.O_DIRECT)
	}
	return os.NewSyscallError("fcntl", err)
}

// refreshSize has the kernel ask the server. If that fails, so does the stat that follows.
func refreshSize(f *os.File) {
	_ = unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_STATX_FORCE_SYNC, unix.STATX_SIZE, new(unix.Statx_t))
}

// refreshFolders has the kernel ask whether those on a path have changed, upon which it forgets their names.
func refreshFolders(path string) {
	if folder := filepath.Dir(path); folder != path {
		refreshFolders(folder)
		_ = unix.Statx(unix.AT_FDCWD, folder, unix.AT_STATX_FORCE_SYNC, unix.STATX_MTIME, new(unix.Statx_t))
	}
}

func dropCache(f *os.File) {
	refreshSize(f)
	_ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) // it fails only for a pipe or a closed file
}

// reserveUnseen leaves the file's size alone. If there is no room, the write will say so.
func reserveUnseen(f *os.File, offset, n int) {
	_ = unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, int64(offset), int64(n))
}

func reserve(f *os.File, size int) error {
	if size == 0 {
		return nil
	}
	for {
		if err := unix.Fallocate(int(f.Fd()), 0, 0, int64(size)); err != unix.EINTR {
			return os.NewSyscallError("fallocate", err)
		}
	}
}
