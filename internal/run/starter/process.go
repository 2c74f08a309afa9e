package starter

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/run/link"
)

// maxWords is how much of a command's last output is kept for an error message.
const maxWords = 2048

// process is a command that starts an agent, such as ssh or srun.
type process struct {
	cmd   *exec.Cmd
	ended chan struct{}

	mu   sync.Mutex
	tail []byte
}

func run(cmd *exec.Cmd) (*process, error) {
	p := &process{cmd: cmd, ended: make(chan struct{})}
	if cmd.Stderr == nil {
		cmd.Stderr = p
	}
	cmd.WaitDelay = 200 * time.Millisecond // ssh's connection master may keep its standard error
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // words tells how it ended
		close(p.ended)
	}()
	return p, nil
}

func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tail = append(p.tail, b...)
	p.tail = p.tail[max(0, len(p.tail)-maxWords):]
	return len(b), nil
}

func (p *process) wait(limit time.Duration) bool {
	select {
	case <-p.ended:
		return true
	case <-time.After(limit):
		return false
	}
}

// words returns what the command had to say, or else how it ended.
func (p *process) words() string {
	ended := p.wait(500 * time.Millisecond)
	p.mu.Lock()
	defer p.mu.Unlock()
	said := strings.TrimSpace(strings.ReplaceAll(string(p.tail), "\r", ""))
	if said == "" && ended && p.cmd.ProcessState != nil && !p.cmd.ProcessState.Success() {
		return p.cmd.ProcessState.String()
	}
	return said
}

// stop gives the command time to end by itself, and then a signal.
func (p *process) stop(patience time.Duration, signal syscall.Signal) {
	if !p.wait(patience) && signal != 0 {
		_ = p.cmd.Process.Signal(signal) // it may just have ended
		p.wait(time.Second)
	}
}

// Conn is the connection to an agent.
type Conn struct {
	io.Reader
	io.Writer
	Socket  Socket               // the TCP connection that ssh runs over, if that is known
	Witness func() link.Evidence // whether the other host still answers
	closers []io.Closer
	process *process // nil if another agent started it
}

// Close drops the connection, which ends the agent.
func (c *Conn) Close() error {
	for _, closer := range c.closers {
		closer.Close()
	}
	return nil
}

// Words returns what the command that started the agent had to say, if anything.
func (c *Conn) Words() string {
	if c.process == nil {
		return ""
	}
	return c.process.words()
}

// widen lets a whole batch of output pass a pipe at once. Where the system forbids that, it is only slower.
func (c *Conn) widen() {
	if raw, err := c.Reader.(*os.File).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 2*link.Batch) })
	}
}

// Stdio returns the standard streams as an agent's connection, such that Close interrupts a read.
func Stdio() (*Conn, error) {
	var files [2]*os.File
	for fd := range files {
		if err := syscall.SetNonblock(fd, true); err != nil {
			return nil, err
		}
		files[fd] = os.NewFile(uintptr(fd), "link")
	}
	socket := parseSocket(os.Getenv("SSH_CONNECTION")).reversed()
	return &Conn{Reader: files[0], Writer: files[1], Witness: socket.evidence,
		closers: []io.Closer{files[0], files[1]}}, nil
}

// piped runs a command with its standard streams as the connection.
func piped(cmd *exec.Cmd) (*Conn, error) {
	theirIn, ourOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirIn.Close()
	ourIn, theirOut, err := os.Pipe()
	if err != nil {
		ourOut.Close()
		return nil, err
	}
	defer theirOut.Close()
	cmd.Stdin, cmd.Stdout = theirIn, theirOut
	c := &Conn{Reader: ourIn, Writer: ourOut, closers: []io.Closer{ourIn, ourOut}}
	c.Witness = func() link.Evidence { return c.Socket.evidence() }
	if c.process, err = run(cmd); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}
