package proc

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// ReadFile reads a small file of /proc or /sys. A launch reads hundreds, and
// os.ReadFile makes twice the system calls, as it offers each to the poller.
func ReadFile(path string) ([]byte, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	var buffer [2048]byte
	var text []byte
	for {
		n, err := unix.Read(fd, buffer[:])
		if err != nil {
			return nil, &fs.PathError{Op: "read", Path: path, Err: err}
		} else if n == 0 {
			return text, nil
		}
		text = append(text, buffer[:n]...)
	}
}

// Root returns this machine's files, for reading its topology.
func Root() fs.FS { return root{os.DirFS("/").(fs.ReadLinkFS)} }

type root struct{ fs.ReadLinkFS }

func (root) ReadFile(name string) ([]byte, error) { return ReadFile("/" + name) }

func (root) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir("/" + name) }
