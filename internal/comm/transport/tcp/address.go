package tcp

import (
	"encoding/binary"
	"errors"
	"net/netip"
)

const (
	maxEndpoints = 16 // for a rank, loopback included
	maxHostName  = 255
	secretSize   = 32
)

// Address is what a peer needs to reach a rank. It holds a secret, so it may travel
// only through wire-up.
type Address struct {
	machine   [16]byte
	secret    [secretSize]byte
	host      string // for messages
	endpoints []netip.AddrPort
}

// wireAddress is followed by Count of wireEndpoint, and then the host's name.
type wireAddress struct {
	Machine [16]byte
	Secret  [secretSize]byte
	Count   uint8
}

type wireEndpoint struct {
	IP   [16]byte
	Port uint16
}

// MarshalBinary encodes a for wire-up.
func (a Address) MarshalBinary() ([]byte, error) {
	endpoints := make([]wireEndpoint, len(a.endpoints))
	for i, e := range a.endpoints {
		endpoints[i] = wireEndpoint{e.Addr().As16(), e.Port()}
	}
	b, err := binary.Append(nil, binary.LittleEndian, wireAddress{a.machine, a.secret, uint8(len(endpoints))})
	if err == nil {
		b, err = binary.Append(b, binary.LittleEndian, endpoints)
	}
	return append(b, a.host[:min(len(a.host), maxHostName)]...), err
}

var errAddress = errors.New("malformed TCP address")

// UnmarshalBinary undoes MarshalBinary.
func (a *Address) UnmarshalBinary(b []byte) error {
	var w wireAddress
	n, err := binary.Decode(b, binary.LittleEndian, &w)
	if err != nil || w.Count > maxEndpoints {
		return errAddress
	}
	endpoints := make([]wireEndpoint, w.Count)
	m, err := binary.Decode(b[n:], binary.LittleEndian, endpoints)
	if err != nil || len(b[n+m:]) > maxHostName {
		return errAddress
	}
	*a = Address{machine: w.Machine, secret: w.Secret, host: string(b[n+m:])}
	for _, e := range endpoints {
		a.endpoints = append(a.endpoints, netip.AddrPortFrom(netip.AddrFrom16(e.IP).Unmap(), e.Port))
	}
	return nil
}
