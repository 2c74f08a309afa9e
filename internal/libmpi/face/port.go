package face

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/errclass"
)

// OpenPort is MPI_Open_port.
func (l *Library) OpenPort(*Info) (string, error) {
	i, err := l.joined()
	if err != nil {
		return "", err
	}
	return i.OpenPort()
}

// ClosePort is MPI_Close_port.
func (l *Library) ClosePort(name string) error {
	i, err := l.joined()
	if err != nil {
		return err
	}
	return i.ClosePort(name)
}

// portAt reads a name that only root has. A null pointer reads as no port's name, so that all ranks fail.
func (c *Comm) portAt(root int, name Address) string {
	if c.Rank() != root || !name.real() {
		return ""
	}
	return name.text()
}

// CommAccept is MPI_Comm_accept.
func (l *Library) CommAccept(name Address, _ *Info, root int, c *Comm) (*Comm, error) {
	if err := c.checkRoot(root); err != nil {
		return nil, err
	}
	return l.child(c)(c.Accept(c.portAt(root, name), root))
}

// CommConnect is MPI_Comm_connect.
func (l *Library) CommConnect(name Address, info *Info, root int, c *Comm) (*Comm, error) {
	if err := c.checkRoot(root); err != nil {
		return nil, err
	}
	timeout, _ := info.get("timeout")
	return l.child(c)(c.Connect(c.portAt(root, name), core.Patience(l.config(), timeout), root))
}

// CommJoin is MPI_Comm_join.
func (l *Library) CommJoin(fd int) (*Comm, error) {
	i, err := l.joined()
	if err != nil {
		return nil, err
	}
	if kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); err != nil || kind != unix.SOCK_STREAM {
		return nil, errclass.Arg.Errorf("the descriptor is no stream socket")
	}
	self := i.Self()
	defer self.Close()
	made, err := self.Join(socket(fd))
	_, handler := l.handlerOf(nil)
	return l.newComm(made, handler), err
}

// socket is one of the program's. Its flags stay as they are, and it raises no SIGPIPE.
type socket int

func (s socket) Read(b []byte) (int, error) {
	n, err := s.retry(unix.POLLIN, func() (int, error) { return unix.Read(int(s), b) })
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (s socket) Write(b []byte) (sent int, err error) {
	for sent < len(b) && err == nil {
		var n int
		n, err = s.retry(unix.POLLOUT, func() (int, error) {
			return unix.SendmsgN(int(s), b[sent:], nil, nil, unix.MSG_NOSIGNAL)
		})
		sent += n
	}
	return sent, err
}

func (s socket) retry(event int16, call func() (int, error)) (int, error) {
	for {
		n, err := call()
		if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			return max(n, 0), err
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(s), Events: event}}, -1) // the next call tells what is wrong
	}
}

// CommDisconnect is MPI_Comm_disconnect.
func (l *Library) CommDisconnect(c *Comm) error {
	if err := l.Comms.refusePredefined(&c.object); err != nil {
		return err
	}
	return l.deleteAttributes(&c.attributes, c.handle, func() error {
		l.dropComm(c)
		return c.Disconnect()
	})
}

// PublishName is MPI_Publish_name.
func (l *Library) PublishName(service string, _ *Info, port string) error {
	i, err := l.joined()
	if err != nil {
		return err
	} else if limit := l.constant("MAX_PORT_NAME"); len(port) >= limit {
		return errclass.Port.Errorf("a port's name has at most %d characters", limit-1)
	}
	return i.Publish(service, port)
}

// UnpublishName is MPI_Unpublish_name.
func (l *Library) UnpublishName(service string, _ *Info, port string) error {
	i, err := l.joined()
	if err != nil {
		return err
	}
	return i.Unpublish(service, port)
}

// LookupName is MPI_Lookup_name.
func (l *Library) LookupName(service string, _ *Info) (string, error) {
	i, err := l.joined()
	if err != nil {
		return "", err
	}
	return i.Lookup(service)
}
