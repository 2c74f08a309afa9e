package proc

import (
	"io/fs"
	"os"
	"strings"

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
		}
		// sysfs gives all that fits at once, while /proc may stop after any record.
		if text = append(text, buffer[:n]...); n == 0 || n < len(buffer) && strings.HasPrefix(path, "/sys/devices/") {
			return text, nil
		}
	}
}

// Root returns this machine's files, for reading its topology.
func Root() fs.FS { return root{os.DirFS("/").(fs.ReadLinkFS)} }

type root struct{ fs.ReadLinkFS }

func (root) ReadFile(name string) ([]byte, error) { return ReadFile("/" + name) }

func (root) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir("/" + name) }
