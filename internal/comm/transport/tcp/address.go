package tcp

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
)

const (
	maxEndpoints = 16 // for a rank, loopback included
	secretSize   = 32
)

// address is what a peer needs to reach a rank. It holds a secret, so it may travel only
// through wire-up, or in the messages of ranks.
type address struct {
	machine   [16]byte
	secret    [secretSize]byte
	endpoints []endpoint
}

// endpoint is where a rank listens on one IP address.
type endpoint struct {
	netip.AddrPort
	witness uint16 // a second port
}

// An encoded address is the machine and the secret, and then for each endpoint the length of its IP
// address, that address and the two ports. IPv4 is kept short, since a port's name has little room.
const (
	addressHead  = 16 + secretSize
	endpointRest = 1 + 2 + 2
)

func (a address) encode() []byte {
	b := slices.Concat(a.machine[:], a.secret[:])
	for _, e := range a.endpoints {
		ip := e.Addr().AsSlice()
		b = binary.LittleEndian.AppendUint16(append(append(b, byte(len(ip))), ip...), e.Port())
		b = binary.LittleEndian.AppendUint16(b, e.witness)
	}
	return b
}

var errAddress = errclass.ProcAborted.Errorf("malformed TCP address")

func decodeAddress(b []byte) (address, error) {
	if len(b) < addressHead {
		return address{}, errAddress
	}
	a := address{machine: [16]byte(b), secret: [secretSize]byte(b[16:])}
	for b = b[addressHead:]; len(b) > 0; {
		n := int(b[0])
		if len(b) < n+endpointRest || len(a.endpoints) == maxEndpoints {
			return address{}, errAddress
		}
		ip, ok := netip.AddrFromSlice(b[1:][:n])
		if !ok {
			return address{}, errAddress
		}
		port, witness := binary.LittleEndian.Uint16(b[1+n:]), binary.LittleEndian.Uint16(b[3+n:])
		a.endpoints = append(a.endpoints, endpoint{netip.AddrPortFrom(ip, port), witness})
		b = b[n+endpointRest:]
	}
	return a, nil
}

// Shorten returns what fits in limit bytes of a transport's own address. The least likely endpoints are left out.
func Shorten(encoded []byte, limit int) []byte {
	end := addressHead
	for end < len(encoded) && end+int(encoded[end])+endpointRest <= limit {
		end += int(encoded[end]) + endpointRest
	}
	return encoded[:end]
}
