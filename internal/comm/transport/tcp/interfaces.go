package tcp

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// nic is one address of one of this host's interfaces.
type nic struct {
	name   string
	prefix netip.Prefix
}

func (n nic) String() string { return n.name + " " + n.prefix.String() }

func (n nic) loopback() bool { return n.prefix.Addr().IsLoopback() }

// unlikely orders addresses: bridges for containers and guests seldom lead to another host.
func (n nic) unlikely() int {
	score := 0
	if n.prefix.Addr().Is6() {
		score = 1
	}
	for _, start := range []string{"docker", "br-", "virbr", "veth", "lxcbr", "lxdbr", "cni", "podman", "vmnet", "vboxnet"} {
		if strings.HasPrefix(n.name, start) {
			return score + 2
		}
	}
	return score
}

// interfaces lists this host's addresses. Link-local IPv6 ones are left out, as they
// mean nothing without the peer's name for the link.
func interfaces() ([]nic, error) {
	all, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("listing network interfaces: %w", err)
	}
	var nics []nic
	for _, i := range all {
		if i.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, _ := i.Addrs() // it may have gone meanwhile
		for _, a := range addrs {
			p, err := netip.ParsePrefix(a.String())
			if err == nil && (p.Addr().Is4() || !p.Addr().IsLinkLocalUnicast()) {
				nics = append(nics, nic{i.Name, p})
			}
		}
	}
	return nics, nil
}

// filter returns the nics that the setting's list names or, if keep is false, does not.
func filter(nics []nic, setting, list string, keep bool) ([]nic, error) {
	if list == "" {
		return nics, nil
	}
	var names []string
	var nets []netip.Prefix
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); !strings.Contains(item, "/") {
			names = append(names, item)
			continue
		}
		p, err := netip.ParsePrefix(item)
		if err != nil {
			return nil, fmt.Errorf("%s: %q is neither an interface name nor a network such as 10.0.0.0/16", setting, item)
		}
		nets = append(nets, p)
	}
	return slices.DeleteFunc(slices.Clone(nics), func(n nic) bool {
		inside := func(p netip.Prefix) bool { return p.Contains(n.prefix.Addr()) }
		return keep != (slices.Contains(names, n.name) || slices.ContainsFunc(nets, inside))
	}), nil
}

// offered returns the addresses to offer other hosts, the likeliest first.
func (c Config) offered(nics []nic) ([]nic, error) {
	left, err := filter(nics, "btl_tcp_if_include", c.Include, true)
	if err == nil {
		left, err = filter(left, "btl_tcp_if_exclude", c.Exclude, false)
	}
	if err != nil {
		return nil, err
	}
	outer := slices.DeleteFunc(slices.Clone(left), nic.loopback)
	// Loopback alone serves several hosts only if they are one machine, so it must be asked for.
	if c.Include != "" && len(left) == 0 || c.Include == "" && c.Exclude != "" && c.Spread && len(outer) == 0 {
		var given []string
		if c.Include != "" {
			given = append(given, "btl_tcp_if_include="+c.Include)
		}
		if c.Exclude != "" {
			given = append(given, "btl_tcp_if_exclude="+c.Exclude)
		}
		return nil, fmt.Errorf("no interface is left by %s; the host has %v", strings.Join(given, " and "), nics)
	}
	if !c.Spread {
		return nil, nil
	}
	slices.SortStableFunc(outer, func(a, b nic) int { return cmp.Compare(a.unlikely(), b.unlikely()) })
	return outer, nil
}

// Interfaces returns the names of those that lead to a rank's peers, the likeliest first, and of all others.
func (c Config) Interfaces() (used, others []string, err error) {
	nics, err := interfaces()
	if err != nil {
		return nil, nil, err
	}
	offered, err := c.offered(nics)
	for _, n := range offered {
		used = append(used, n.name)
	}
	for _, n := range nics {
		if len(offered) == 0 && n.loopback() {
			used = append(used, n.name)
		} else if !slices.Contains(used, n.name) {
			others = append(others, n.name)
		}
	}
	return used, others, err
}

// candidates returns where to look for a peer, the likeliest first.
func (c Config) candidates(nics []nic, peer address) []endpoint {
	var loopback, near, far, ours []endpoint
	for _, e := range peer.endpoints {
		switch ip := e.Addr(); {
		case ip.IsLoopback():
			loopback = append(loopback, e)
		case slices.ContainsFunc(nics, func(n nic) bool { return n.prefix.Addr() == ip }):
			ours = append(ours, e)
		case slices.ContainsFunc(nics, func(n nic) bool { return n.unlikely() < 2 && n.prefix.Contains(ip) }):
			near = append(near, e)
		default:
			far = append(far, e)
		}
	}
	switch {
	case !c.Spread || peer.machine == c.Machine:
		return loopback
	case len(near)+len(far) == 0:
		return ours // a container that shares this host's network
	}
	// An address that this host has too would only lead back here.
	return append(near, far...)
}
