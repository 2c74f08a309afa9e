package launcher

import (
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/link"
)

func inBackground(fd int) (background, terminal bool) {
	group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	return err == nil && int(int32(group)) != unix.Getpgrp(), err == nil
}

// forwardStdin copies standard input to the hosts whose ranks read it.
func (r *running) forwardStdin() {
	var streams []net.Conn
	for _, h := range r.hostsOf(r.plan) {
		if to := r.Launch.Stdin; to == cmdline.StdinAll || to >= 0 && r.plan.Ranks[to].Host == h.index {
			if stream, err := h.link.Open(link.Stdin); err == nil { // else the loss of the host is on its way
				streams = append(streams, stream)
			}
		}
	}
	if streams == nil {
		return
	}
	go func() {
		var writers []io.Writer
		for _, stream := range streams {
			writers = append(writers, stream)
			defer stream.Close()
		}
		_, _ = io.Copy(io.MultiWriter(writers...), foreground{r.Stdin}) // input that cannot be read has ended
	}()
}

// foreground reads a terminal only while the job is in the foreground. In the
// background a read would stop the launcher, even if no rank wants any input.
type foreground struct{ file *os.File }

func (f foreground) Read(p []byte) (int, error) {
	fd := int(f.file.Fd())
	for {
		background, terminal := inBackground(fd)
		if background {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		// The job may be moved to the background while this waits.
		if terminal {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1)
			if background, _ = inBackground(fd); ready < 1 || background {
				continue
			}
		}
		return f.file.Read(p)
	}
}
