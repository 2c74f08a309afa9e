package agent

import (
	"bytes"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/run/link"
)

const (
	readSize = 64 << 10
	// headroom is where the held start of a line goes, in front of what has been read, to save a copy of all that.
	headroom = 1 << 10
	// A rank that fills its pipe gets a wider one, and so takes turns with the agent less often. The kernel gives a
	// user 64 MiB in all before it makes every new pipe tiny, so only a few ranks do.
	widePipe, maxWidePipes = 256 << 10, 16
	// promptDelay is how long the rest of a line is waited for before its start is shown.
	promptDelay = 50 * time.Millisecond
)

// relay sends the ranks' output to the launcher in whole lines. When the
// launcher is slow it stops reading, so the ranks wait and memory stays flat.
type relay struct {
	buffers sync.Pool
	turns   chan struct{} // bounds the buffers in use
	readers sync.WaitGroup
	ending  atomic.Bool
	wide    *atomic.Int32 // counts the wide pipes of all the agent's runs
	files   sync.Map      // of *os.File, while they are being read

	frames link.FrameSender
	window atomic.Pointer[link.Window] // the size of the ranks' terminals
}

func newRelay(stream net.Conn, window link.Window, wide *atomic.Int32) *relay {
	r := &relay{frames: link.SendFrames(stream), turns: make(chan struct{}, 8), wide: wide}
	r.buffers.New = func() any { return new([headroom + readSize]byte) }
	r.window.Store(&window)
	return r
}

// follow relays one of a rank's streams until it ends, and so long counts it in writing.
func (r *relay) follow(label link.Frame, file *os.File, writing *sync.WaitGroup) {
	r.files.Store(file, nil)
	writing.Add(1)
	r.readers.Go(func() {
		defer writing.Done()
		defer file.Close()
		defer r.files.Delete(file)
		s := &source{relay: r, file: file, Frame: label}
		s.run()
	})
}

// resize sets the size of those files that are terminals.
func (r *relay) resize(w link.Window) {
	r.window.Store(&w)
	for file := range r.files.Range {
		if raw, err := file.(*os.File).SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _ = setWindow(int(fd), w) }) // a pipe has none
		}
	}
}

// linger gives the ranks' children some time to finish writing.
func (r *relay) linger(limit time.Duration) { waitAtMost(whenDone(&r.readers), limit) }

// flush sends what has been written, even if some stranger still holds a pipe, and ends the stream.
func (r *relay) flush() {
	r.ending.Store(true)
	for file := range r.files.Range {
		_ = file.(*os.File).SetReadDeadline(time.Now()) // it may just have been closed
	}
	r.readers.Wait()
	r.frames.Close()
}

// source is one stream of one rank.
type source struct {
	*relay
	link.Frame
	file    *os.File
	partial []byte // the start of a line
	open    bool   // the start of a line has been sent
	timed   bool   // a deadline is set
	ended   bool
	counted bool // in wide
}

func (s *source) run() {
	raw, err := s.file.SyscallConn()
	for err == nil && !s.ended {
		if s.ending.Load() {
			err = raw.Control(func(fd uintptr) { s.ended = !s.read(fd) || s.ended })
		} else if err = raw.Read(s.read); errors.Is(err, os.ErrDeadlineExceeded) {
			s.emit(nil, false)
			err = nil
		}
	}
	if len(s.partial) > 0 || s.open {
		s.emit(nil, true)
	}
	if s.counted {
		s.wide.Add(-1)
	}
}

// read takes what is there, and reports false if that was nothing.
func (s *source) read(fd uintptr) bool {
	s.turns <- struct{}{}
	room := s.buffers.Get().(*[headroom + readSize]byte)
	defer func() {
		s.buffers.Put(room)
		<-s.turns
	}()
	buffer := room[headroom:]
	n, err := syscall.Read(int(fd), buffer)
	if errors.Is(err, syscall.EAGAIN) {
		return false
	} else if n <= 0 {
		s.ended = !errors.Is(err, syscall.EINTR) // a terminal ends with EIO
		return true
	}
	if n == readSize && !s.counted {
		s.widen(fd)
	}
	whole := bytes.LastIndexByte(buffer[:n], '\n') + 1
	if whole == 0 && len(s.partial)+n >= link.MaxLine {
		whole = n
	}
	if start := headroom - len(s.partial); whole > 0 && start >= 0 {
		copy(room[start:], s.partial)
		s.partial = s.partial[:0]
		s.emit(room[start:headroom+whole], false)
	} else if whole > 0 {
		s.emit(buffer[:whole], false)
	}
	s.partial = append(s.partial, buffer[whole:n]...)
	// A line cut off by a full stdio buffer is held until it is complete,
	// however long that takes. A short write without a line end was meant to be seen.
	cutByBuffer := (n%1024 == 0 || n >= 4095) && bytes.IndexByte(buffer[whole:n], '\r') < 0
	s.setTimer(len(s.partial) > 0 && !cutByBuffer)
	return true
}

func (s *source) widen(fd uintptr) {
	if s.counted = s.wide.Add(1) <= maxWidePipes; !s.counted {
		s.wide.Add(-1)
	} else if has, err := unix.FcntlInt(fd, unix.F_GETPIPE_SZ, 0); err == nil && has < widePipe {
		_, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, widePipe) // if the system forbids it, output is only slower
	}
}

func (s *source) setTimer(on bool) {
	if on == s.timed {
		return
	}
	var deadline time.Time
	if s.timed = on; on {
		deadline = time.Now().Add(promptDelay)
	}
	_ = s.file.SetReadDeadline(deadline) // without one, a prompt waits for its line end
}

// emit sends the held start of a line, followed by more.
func (s *source) emit(more []byte, last bool) {
	if s.Data, s.Last = more, last; len(s.partial) > 0 {
		s.Data = append(s.partial, more...)
		s.partial = s.Data[:0]
	}
	if len(s.Data) > 0 || last {
		s.open = !bytes.HasSuffix(s.Data, []byte("\n"))
		s.frames.Send(s.Frame)
	}
	s.setTimer(false)
}
