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

// wireAddress is followed by any number of wireEndpoint.
type wireAddress struct {
	Machine [16]byte
	Secret  [secretSize]byte
}

type wireEndpoint struct {
	IP            [16]byte
	Port, Witness uint16
}

func (a address) encode() []byte {
	b := slices.Concat(a.machine[:], a.secret[:])
	for _, e := range a.endpoints {
		ip := e.Addr().As16()
		b = binary.LittleEndian.AppendUint16(append(b, ip[:]...), e.Port())
		b = binary.LittleEndian.AppendUint16(b, e.witness)
	}
	return b
}

func decodeAddress(b []byte) (address, error) {
	var head wireAddress
	n, err := binary.Decode(b, binary.LittleEndian, &head)
	a := address{machine: head.Machine, secret: head.Secret}
	for b = b[n:]; err == nil && len(b) > 0; b = b[n:] {
		var e wireEndpoint
		n, err = binary.Decode(b, binary.LittleEndian, &e)
		a.endpoints = append(a.endpoints, endpoint{netip.AddrPortFrom(netip.AddrFrom16(e.IP).Unmap(), e.Port), e.Witness})
	}
	if err != nil || len(a.endpoints) > maxEndpoints {
		return address{}, errclass.ProcAborted.Errorf("malformed TCP address")
	}
	return a, nil
}
