package starter

import (
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
)

// Socket is a TCP connection of another process, as one of its ends sees it. The zero Socket is unknown.
type Socket struct{ Local, Remote netip.AddrPort }

// parseSocket reads SSH_CONNECTION, for the client's end.
func parseSocket(text string) Socket {
	f := strings.Fields(text)
	if len(f) != 4 {
		return Socket{}
	}
	local, err1 := netip.ParseAddrPort(net.JoinHostPort(f[0], f[1]))
	remote, err2 := netip.ParseAddrPort(net.JoinHostPort(f[2], f[3]))
	if err1 != nil || err2 != nil {
		return Socket{}
	}
	return Socket{local, remote}
}

func (s Socket) reversed() Socket { return Socket{s.Remote, s.Local} }

// StartsAt reports whether the agent's connection comes straight from a host with these
// addresses. A call does, for all that matters: no process on the way acknowledges for another.
func (c *Conn) StartsAt(addresses []string) bool {
	_, isCall := c.Reader.(*tls.Conn)
	return isCall || slices.Contains(addresses, c.Socket.Local.Addr().Unmap().String())
}

// evidence looks the connection up in the kernel's tables. Behind a jump host or NAT it is not there.
func (s Socket) evidence() link.Evidence {
	if !s.Local.IsValid() {
		return link.Unknown
	}
	table, _ := proc.ReadFile("/proc/net/tcp") // without a table, nothing is known
	if e := s.evidenceIn(string(table)); e != link.Unknown {
		return e
	}
	// A server that listens on IPv6 alone has its IPv4 clients there too.
	table, _ = proc.ReadFile("/proc/net/tcp6")
	wide := func(a netip.AddrPort) netip.AddrPort {
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr().As16()), a.Port())
	}
	return Socket{wide(s.Local), wide(s.Remote)}.evidenceIn(string(table))
}

func (s Socket) evidenceIn(table string) link.Evidence {
	_, rest, _ := strings.Cut(table, " "+kernelSpelling(s.Local)+" "+kernelSpelling(s.Remote)+" ")
	line, _, _ := strings.Cut(rest, "\n")
	// The state, the queues, the timer, the retransmissions, the user and the unanswered probes.
	columns := strings.Fields(line)
	if len(columns) < 6 {
		return link.Unknown
	}
	retransmits, _ := strconv.ParseUint(columns[3], 16, 32)
	return judge(columns[0] == "01" && retransmits == 0 && columns[5] == "0")
}

func kernelSpelling(a netip.AddrPort) (text string) {
	for word := range slices.Chunk(a.Addr().AsSlice(), 4) {
		text += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(word))
	}
	return fmt.Sprintf("%s:%04X", text, a.Port())
}

// evidenceOf asks the kernel about a connection of this process's own.
func evidenceOf(conn *net.TCPConn) (e link.Evidence) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // if it is closed, nothing is known
			if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
				e = judge(info.Retransmits == 0 && info.Probes == 0)
			}
		})
	}
	return e
}

func judge(healthy bool) link.Evidence {
	if healthy {
		return link.Acknowledges
	}
	return link.Unreachable
}
