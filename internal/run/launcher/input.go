package launcher

import (
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/output"
)

// InBackground reports whether a file is a terminal whose foreground is another process group than ours.
func InBackground(f *os.File) (background, terminal bool) {
	group, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
	return err == nil && int(int32(group)) != unix.Getpgrp(), err == nil
}

// shareable returns the input for a rank on this host to read itself, so that it leaves what it does
// not read; or nil if it must be copied. A rank may not read our terminal, being outside its foreground.
func shareable(in *os.File) *os.File {
	info, err := in.Stat()
	if err == nil && (info.Mode().IsRegular() || isNull(info)) {
		return in
	} else if err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return nil
	}
	// Opened anew, the pipe has flags of its own, so that no other process can make it non-blocking.
	fd, err := unix.Open(fmt.Sprint("/proc/self/fd/", in.Fd()), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil || unix.SetNonblock(fd, false) != nil {
		return nil // it is another user's
	}
	return os.NewFile(uintptr(fd), "input")
}

func isNull(info os.FileInfo) bool {
	null, err := os.Stat(os.DevNull)
	return err == nil && os.SameFile(info, null)
}

// forwardInput copies standard input to some hosts.
func (r *run) forwardInput(hosts []int) {
	var streams []net.Conn
	for _, host := range hosts {
		if stream, err := r.session.Stream(host, link.Stdin); err == nil {
			streams = append(streams, stream)
		}
	}
	if streams == nil {
		return
	}
	var input io.Reader = foreground{r.launcher.streams.Stdin}
	if r.trial != nil {
		input, r.trial.fed = r.trial.input, append(r.trial.fed, streams...)
	}
	go func() {
		var writers []io.Writer
		for _, stream := range streams {
			writers = append(writers, stream)
			defer stream.Close()
		}
		// Input that cannot be read has ended.
		_, _ = io.Copy(io.MultiWriter(writers...), input)
	}()
}

// foreground reads a terminal only while the job is in the foreground. In the
// background a read would stop the launcher, even if no rank wants any input.
type foreground struct{ file *os.File }

func (f foreground) Read(p []byte) (int, error) {
	for {
		background, terminal := InBackground(f.file)
		if background {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		// The job may be moved to the background while this waits.
		if terminal {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(f.file.Fd()), Events: unix.POLLIN}}, -1)
			if background, _ = InBackground(f.file); ready < 1 || background {
				continue
			}
		}
		return output.Blocking{File: f.file}.Read(p)
	}
}
