package pmix

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A socket in any other state may have lost its owner, and then shows as root's.
const tcpEstablished = 1

var errNoPeer = errors.New("the peer's socket is not an established one on this host")

// peerUID asks the kernel who owns the other end of a loopback connection.
func peerUID(conn *net.TCPConn) (int, error) {
	peer, us := conn.RemoteAddr().(*net.TCPAddr).AddrPort(), conn.LocalAddr().(*net.TCPAddr).AddrPort()
	uid, err := ownerByDiag(peer, us)
	if err == nil || errors.Is(err, errNoPeer) {
		return uid, err
	}
	return ownerByProc(peer, us) // sandboxes and small kernels lack sock_diag
}

// ownerByDiag finds the owner of the socket from src to dst; see sock_diag(7).
func ownerByDiag(src, dst netip.AddrPort) (int, error) {
	const (
		requestSize = 56 // struct inet_diag_req_v2
		stateAt     = 1  // in struct inet_diag_msg
		uidAt       = 64
	)
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)

	host := binary.NativeEndian
	message := make([]byte, unix.NLMSG_HDRLEN+requestSize)
	host.PutUint32(message, uint32(len(message)))
	host.PutUint16(message[4:], unix.SOCK_DIAG_BY_FAMILY)
	host.PutUint16(message[6:], unix.NLM_F_REQUEST)
	request := message[unix.NLMSG_HDRLEN:]
	request[0], request[1] = unix.AF_INET, unix.IPPROTO_TCP
	host.PutUint32(request[4:], 1<<tcpEstablished)
	binary.BigEndian.PutUint16(request[8:], src.Port())
	binary.BigEndian.PutUint16(request[10:], dst.Port())
	copy(request[12:], src.Addr().Unmap().AsSlice())
	copy(request[28:], dst.Addr().Unmap().AsSlice())
	host.PutUint64(request[48:], ^uint64(0)) // no cookie
	if err := unix.Sendto(fd, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return 0, err
	}

	// The kernel has answered by the time the request is sent.
	reply := make([]byte, 1024)
	n, _, err := unix.Recvfrom(fd, reply, unix.MSG_DONTWAIT)
	if err != nil {
		return 0, err
	}
	if n < unix.NLMSG_HDRLEN+uidAt+4 || host.Uint16(reply[4:]) != unix.SOCK_DIAG_BY_FAMILY {
		return 0, errors.New("sock_diag has no answer")
	}
	socket := reply[unix.NLMSG_HDRLEN:]
	if socket[stateAt] != tcpEstablished {
		return 0, errNoPeer
	}
	return int(host.Uint32(socket[uidAt:])), nil
}

// ownerByProc does the same by reading the list of all sockets.
func ownerByProc(src, dst netip.AddrPort) (int, error) {
	f, err := os.Open("/proc/net/tcp")
	if err != nil {
		return 0, err
	}
	defer f.Close()
	format := func(a netip.AddrPort) string {
		return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(a.Addr().Unmap().AsSlice()), a.Port())
	}
	want := fmt.Sprintf(" %s %s %02X ", format(src), format(dst), tcpEstablished)
	lines := bufio.NewScanner(f)
	for lines.Scan() {
		if _, rest, ok := strings.Cut(lines.Text(), want); ok {
			// Then come the queues, the timer, the retransmits and the uid.
			if columns := strings.Fields(rest); len(columns) > 3 {
				return strconv.Atoi(columns[3])
			}
		}
	}
	return 0, errors.Join(errNoPeer, lines.Err())
}
