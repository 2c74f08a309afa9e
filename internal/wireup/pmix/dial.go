package pmix

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/wireup"
)

// clientVersion is the libpmix that we claim to be, since servers shape their replies by it.
// They pass over a suffix, which real releases have too.
const clientVersion = "3.2.5" + wireup.Signature

// Dial joins the job of the PMIx launcher that the environment describes.
func Dial(getenv func(string) string) (wireup.Client, error) {
	namespace := getenv("PMIX_NAMESPACE")
	if namespace == "" {
		return nil, errors.New("pmix: PMIX_NAMESPACE is not set")
	}
	rank, err := strconv.ParseUint(getenv("PMIX_RANK"), 10, 31)
	if err != nil {
		return nil, fmt.Errorf("pmix: PMIX_RANK is %q, not a number from 0 up", getenv("PMIX_RANK"))
	}
	if modes := getenv("PMIX_SECURITY_MODE"); modes != "" && !slices.Contains(strings.Split(modes, ","), "native") {
		return nil, fmt.Errorf("pmix: PMIX_SECURITY_MODE is %q, and only native is supported (PMIX_MCA_psec=native has a launcher offer it)", modes)
	}
	uri := getenv("PMIX_SERVER_URI3") // 3 names the encoding
	_, where, _ := strings.Cut(uri, "://")
	address, err := netip.ParseAddrPort(where)
	if err != nil {
		return nil, fmt.Errorf("pmix: PMIX_SERVER_URI3 is %q, not the TCP address of a server of version 3 or later", uri)
	}
	conn, err := net.DialTimeout("tcp", address.String(), helloTimeout)
	if err != nil {
		return nil, fmt.Errorf("pmix: no launcher is at PMIX_SERVER_URI3: %w", err)
	}
	// What a stale variable leads to may never answer.
	_ = conn.SetDeadline(time.Now().Add(helloTimeout))
	c := newConnection(conn, proc{namespace, uint32(rank)})
	c.parentPort = getenv(wireup.ParentVariable)
	if err := c.greet(); err != nil {
		conn.Close()
		return nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	return c, nil
}

func newConnection(conn io.ReadWriteCloser, self proc) *connection {
	return &connection{self: self, conn: conn, in: bufio.NewReader(conn), known: map[slot][]byte{}}
}

// helloMessage is what parseHello reads, with its header.
func helloMessage(self proc) []byte {
	host := binary.NativeEndian
	credential := host.AppendUint32(host.AppendUint32(nil, uint32(os.Geteuid())), uint32(os.Getegid()))
	e := new(encoder).cString("native").u32(uint32(len(credential))).raw(credential)
	e.u8(0) // a rank, not a tool
	e.cString(self.namespace).u32(self.rank).cString(clientVersion)
	e.cString("v3").u8(plainBuffer).cString("hash") // data comes in replies, not in shared memory
	var header []byte
	for _, word := range []uint32{^uint32(0), ^uint32(0), uint32(len(e.b)), 0} {
		header = host.AppendUint32(header, word)
	}
	return append(header, e.b...)
}

// greet introduces this rank, and learns the size of the job and, if the launcher says, its hosts.
func (c *connection) greet() error {
	var answer status
	_, err := c.conn.Write(helloMessage(c.self))
	if err == nil {
		err = binary.Read(c.in, binary.BigEndian, &answer)
	}
	if err == nil && answer != statusOK {
		err = fmt.Errorf("status %d", answer)
	}
	if err == nil {
		err = binary.Read(c.in, binary.BigEndian, &c.index)
	}
	if err != nil {
		return fmt.Errorf("pmix: the server at PMIX_SERVER_URI3 did not admit rank %d of job %q: %w", c.self.rank, c.self.namespace, err)
	}
	data, err := c.exchange(ask(cmdJobData))
	if err != nil {
		return fmt.Errorf("pmix: job data: %w", err)
	}
	// Job data may hold types of later releases, whose ends we cannot find, so search it.
	size := search(data, "pmix.job.size", typeUint32).u32()
	if int32(size) <= int32(c.self.rank) {
		return fmt.Errorf("pmix: the launcher gave no job size above PMIX_RANK %d", c.self.rank)
	}
	c.size = int(size)
	c.hosts = wireup.ParseHostMap(search(data, "pmix.anlmap", typeString).string(), c.size)
	c.universe = max(0, int(int32(search(data, "pmix.univ.size", typeUint32).u32())))
	c.program = programOf(data, c.self.rank)
	return nil
}

// search returns a decoder for the first value of a key, which fails if there is none.
func search(data []byte, key string, t dataType) *decoder {
	_, rest, _ := bytes.Cut(data, new(encoder).string(key).typ(t).b)
	return &decoder{b: rest}
}

// programOf finds the number of a rank's program in job data, or returns -1.
func programOf(data []byte, rank uint32) int {
	for {
		d := search(data, "pmix.pblob", typeBytes)
		blob := decoder{b: d.bytes()}
		if d.err != nil {
			return -1
		}
		if data = d.b; blob.field().u32() == rank {
			d = search(blob.b, "pmix.appnum", typeUint32)
			if n := d.u32(); d.err == nil {
				return int(int32(n))
			}
		}
	}
}
