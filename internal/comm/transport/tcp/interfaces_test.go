package tcp

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

func someNICs() []nic {
	return []nic{
		{"lo", netip.MustParsePrefix("127.0.0.1/8")},
		{"docker0", netip.MustParsePrefix("172.17.0.1/16")},
		{"eth0", netip.MustParsePrefix("fd00::1/64")},
		{"eth0", netip.MustParsePrefix("10.0.0.1/24")},
	}
}

func TestOffered(t *testing.T) {
	for _, c := range []struct{ include, exclude, want string }{
		{"", "", "[eth0 10.0.0.1/24 eth0 fd00::1/64 docker0 172.17.0.1/16]"},
		{"eth0", "", "[eth0 10.0.0.1/24 eth0 fd00::1/64]"},
		{"ib0, fd00::/8", "", "[eth0 fd00::1/64]"},
		{"", "docker0,10.0.0.0/8", "[eth0 fd00::1/64]"},
		{"lo", "", "[]"},
		{"ib0", "", "no interface is left by btl_tcp_if_include=ib0; the host has [lo"},
		{"", "eth0,docker0", "no interface is left by btl_tcp_if_exclude=eth0,docker0"},
		{"10.0.0/8", "", `btl_tcp_if_include: "10.0.0/8" is neither`},
	} {
		nics, err := Config{Spread: true, Include: c.include, Exclude: c.exclude}.offered(someNICs())
		got := fmt.Sprint(nics)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("include %q, exclude %q: got %s, want %s", c.include, c.exclude, got, c.want)
		}
	}
	if nics, err := (Config{Include: "eth0"}).offered(someNICs()); nics != nil || err != nil {
		t.Errorf("a job of one host offers %v, %v", nics, err)
	}
}

func TestCandidates(t *testing.T) {
	for _, c := range []struct {
		machine   byte
		has, want string
	}{
		{1, "127.0.0.1:1 192.0.2.2:1 172.17.0.1:1 172.17.0.2:1 [fd00::2]:1", "[[fd00::2]:1 192.0.2.2:1 172.17.0.2:1]"},
		{1, "127.0.0.1:1 10.0.0.1:1", "[10.0.0.1:1]"},
		{1, "127.0.0.1:1", "[]"},
		{0, "127.0.0.1:1 10.0.0.1:1", "[127.0.0.1:1]"},
	} {
		sent := address{machine: [16]byte{c.machine}}
		for e := range strings.FieldsSeq(c.has) {
			sent.endpoints = append(sent.endpoints, endpoint{AddrPort: netip.MustParseAddrPort(e)})
		}
		peer, err := decodeAddress(sent.encode())
		check(t, err)
		if got := fmt.Sprint(Config{Spread: true}.candidates(someNICs(), peer)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.has, got, c.want)
		}
	}
}
