package pmi

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/wireup"
)

const (
	// maxPiece leaves room on a put's line for the longest job name and key.
	maxPiece = maxLine - maxName - maxKey - 64
	// maxAbortText fits a line even if every byte has to be escaped.
	maxAbortText = (maxLine - 64) / 3
	// lastPiece ends a value. It is outside the alphabet of the pieces.
	lastPiece = "."
	// greetTimeout is generous: a rank may be one of thousands on a swapping host.
	greetTimeout = time.Minute
)

// ErrNoSocket says that PMI_FD was inherited without its descriptor.
var ErrNoSocket = errors.New("not the launcher's socket")

type client struct {
	rank, size int
	job        string
	piece      int // characters of a value that go in one put
	conn       io.ReadWriteCloser
	getenv     func(string) string

	mu sync.Mutex // pairs each request with its reply
	in *bufio.Reader
}

// Dial joins the job of the PMI-1 launcher that the environment describes.
func Dial(getenv func(string) string) (wireup.Client, error) {
	var numbers [3]int
	for i, name := range []string{"PMI_FD", "PMI_RANK", "PMI_SIZE"} {
		n, err := strconv.Atoi(getenv(name))
		if err != nil || n < 0 {
			return nil, fmt.Errorf("pmi: %s is %q, not a number from 0 up", name, getenv(name))
		}
		numbers[i] = n
	}
	fd, rank, size := numbers[0], numbers[1], numbers[2]
	if rank >= size {
		return nil, fmt.Errorf("pmi: PMI_RANK %d is not below PMI_SIZE %d", rank, size)
	}
	// A rank's child inherits the variable, but the number may then be any file.
	if _, err := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_TYPE); err != nil {
		return nil, fmt.Errorf("pmi: PMI_FD %d is %w: %w", fd, ErrNoSocket, err)
	}
	// A descriptor that was inherited lacks this flag, so one that has it is in use, or is something else.
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
		return nil, fmt.Errorf("pmi: PMI_FD %d is %w, or this process has joined the job already", fd, ErrNoSocket)
	}
	syscall.CloseOnExec(fd)
	return join(os.NewFile(uintptr(fd), "PMI_FD"), rank, size, getenv)
}

func join(conn io.ReadWriteCloser, rank, size int, getenv func(string) string) (wireup.Client, error) {
	c := &client{rank: rank, size: size, piece: maxPiece, conn: conn, getenv: getenv, in: bufio.NewReader(conn)}
	// A stale PMI_FD may name a socket that never answers, and an inherited one takes no deadline.
	greeted := make(chan error, 1)
	go func() { greeted <- c.greet() }()
	var err error
	select {
	case err = <-greeted:
	case <-time.After(greetTimeout):
		err = fmt.Errorf("pmi: no launcher answered on PMI_FD within %v", greetTimeout)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return c, nil
}

func (c *client) greet() error {
	if _, err := c.call("response_to_init", "init", "pmi_version", "1", "pmi_subversion", "1",
		"library", wireup.Signature); err != nil {
		return err
	}
	maxes, err := c.call("maxes", "get_maxes")
	if err != nil {
		return err
	}
	// The server's limit counts a NUL, and the last piece carries its mark.
	if n, _ := strconv.Atoi(maxes["vallen_max"]); n > 2 {
		c.piece = min(c.piece, n-2)
	}
	name, err := c.call("my_kvsname", "get_my_kvsname")
	c.job = name["kvsname"]
	return err
}

// call sends a request and returns its reply, whose command must be want.
func (c *client) call(want, cmd string, pairs ...string) (fields, error) {
	return c.exchange(want, cmd, formatLine(cmd, pairs...))
}

func (c *client) exchange(want, cmd, request string) (fields, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, err := io.WriteString(c.conn, request); err != nil {
		return nil, fmt.Errorf("pmi: %s: lost the launcher: %w", cmd, err)
	}
	line, err := readLine(c.in)
	if err != nil {
		return nil, fmt.Errorf("pmi: %s: lost the launcher: %w", cmd, err)
	}
	reply := parseLine(line)
	if reply["cmd"] != want {
		return nil, fmt.Errorf("pmi: %s: the launcher answered %.100q", cmd, line)
	} else if rc := reply["rc"]; rc != "" && rc != "0" {
		return nil, fmt.Errorf("pmi: %s: %w, with %.100q", cmd, wireup.ErrRefused, line)
	}
	return reply, nil
}

func (c *client) Rank() int { return c.rank }
func (c *client) Size() int { return c.size }

func (c *client) Hosts() []int32 {
	reply, err := c.call("get_result", "get", "kvsname", c.job, "key", "PMI_process_mapping")
	if err != nil {
		return nil // the launcher has no map, or is gone, which the next call will tell
	}
	return wireup.ParseHostMap(reply["value"], c.size)
}

// pieceKey names part of a value. PMI's keys are short, plain and job-wide.
func pieceKey(rank int, key string, piece int) string {
	h := fnv.New128a()
	h.Write([]byte(key))
	return fmt.Sprintf("go-%d-%x-%d", rank, h.Sum(nil), piece)
}

func (c *client) Put(key string, value []byte) error {
	text := base64.RawURLEncoding.EncodeToString(value)
	for i := 0; ; i++ {
		n := min(len(text), c.piece)
		piece := text[:n]
		if text = text[n:]; text == "" {
			piece += lastPiece
		}
		_, err := c.call("put_result", "put", "kvsname", c.job, "key", pieceKey(c.rank, key, i), "value", piece)
		if err != nil || text == "" {
			return err
		}
	}
}

func (c *client) Fence() error {
	_, err := c.call("barrier_out", "barrier_in")
	return err
}

func (c *client) Get(rank int, key string) ([]byte, error) {
	var text strings.Builder
	for i := 0; ; i++ {
		reply, err := c.call("get_result", "get", "kvsname", c.job, "key", pieceKey(rank, key, i))
		if err != nil {
			return nil, fmt.Errorf("key %q of rank %d: %w", key, rank, err)
		}
		piece, last := strings.CutSuffix(reply["value"], lastPiece)
		text.WriteString(piece)
		if last {
			return base64.RawURLEncoding.DecodeString(text.String())
		}
	}
}

// Abort takes no lock, since it has no reply and a Fence may never return.
func (c *client) Abort(code int, message string) error {
	pairs := []string{"exitcode", strconv.Itoa(code)}
	if message != "" {
		// Other servers split a line at every space and equals sign.
		pairs = append(pairs, "message", url.QueryEscape(message[:min(len(message), maxAbortText)]))
	}
	drainErrors()
	_, err := io.WriteString(c.conn, formatLine("abort", pairs...))
	return err
}

func (c *client) Close() error {
	defer c.conn.Close()
	_, err := c.call("finalize_ack", "finalize")
	return err
}
