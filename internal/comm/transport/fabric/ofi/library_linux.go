package ofi

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// DefaultPath is libfabric's soname, which releases 1 and 2 share.
const DefaultPath = "libfabric.so.1"

// The flags of dlopen, and its handle for the whole program.
const (
	loadNow      = 2
	onlyIfLoaded = 4
	everywhere   = 0
)

// Library is libfabric. It is never unloaded.
type Library struct {
	Version string
	// Borrowed says that the process had it already, and so it may not have read the variables of Use.
	Borrowed bool

	getInfo, dupInfo, freeInfo, fabric, strerror uintptr
}

// loaded is what the process has. The loader, the environment and the signals are the process's too.
var loaded struct {
	sync.Mutex
	libraries map[string]*Library // by path
}

// LoadError says that the library is missing, or is no libfabric that will do.
type LoadError struct{ error }

// Use calls f with the library at a path, and undoes what loading and opening do to the handlers of signals. The
// library reads its variables once, so on its first use they are set for the time of the call. An empty value unsets one.
func Use(path string, variables map[string]string, f func(*Library) error) error {
	loaded.Lock()
	defer loaded.Unlock()
	defer keepHandlers()()
	if loaded.libraries[path] == nil {
		defer setVariables(variables)()
		l, err := load(path)
		if err != nil {
			return &LoadError{err}
		}
		if loaded.libraries == nil {
			loaded.libraries = map[string]*Library{}
		}
		loaded.libraries[path] = l
	}
	return f(loaded.libraries[path])
}

func load(path string) (*Library, error) {
	_, absent := dlopen(path, loadNow|onlyIfLoaded)
	handle, err := dlopen(path, loadNow)
	if err != nil {
		return nil, err
	}
	l := &Library{Borrowed: absent == nil}
	var version uintptr
	for name, address := range map[string]*uintptr{
		"fi_getinfo": &l.getInfo, "fi_dupinfo": &l.dupInfo, "fi_freeinfo": &l.freeInfo, "fi_fabric": &l.fabric,
		"fi_strerror": &l.strerror, "fi_version": &version,
	} {
		if *address = dlsym(handle, name); *address == 0 {
			return nil, fmt.Errorf("%s is not libfabric", path)
		}
	}
	number := uint32(invoke(version))
	if l.Version = fmt.Sprintf("%d.%d", number>>16, number&0xffff); number < apiVersion {
		return nil, fmt.Errorf("%s is release %s, which is older than 1.11", path, l.Version)
	}
	return l, nil
}

// setVariables changes C's environment, of which Go's is only a copy.
func setVariables(variables map[string]string) (undo func()) {
	getenv, setenv, unsetenv := dlsym(everywhere, "getenv"), dlsym(everywhere, "setenv"), dlsym(everywhere, "unsetenv")
	set := func(name, value string) {
		if value == "" {
			invoke(unsetenv, uintptr(unsafe.Pointer(cString(name))))
		} else {
			invoke(setenv, uintptr(unsafe.Pointer(cString(name))), uintptr(unsafe.Pointer(cString(value))), 1)
		}
	}
	before := map[string]string{}
	for name, value := range variables {
		if old := goString(invoke(getenv, uintptr(unsafe.Pointer(cString(name))))); old != value {
			before[name] = old
			set(name, value)
		}
	}
	return func() {
		for name, value := range before {
			set(name, value)
		}
	}
}

// keepHandlers is for the libraries under libfabric that take signals as they are loaded, as PSM and UCX do.
func keepHandlers() (restore func()) {
	type action [4]uint64 // the kernel's struct sigaction
	sigaction := func(s unix.Signal, set, old *action) {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(set)),
			uintptr(unsafe.Pointer(old)), 8, 0, 0) // what cannot be read cannot have been changed
	}
	var before [32]action
	for s := range before {
		sigaction(unix.Signal(s), nil, &before[s])
	}
	return func() {
		for i := range before {
			s, now := unix.Signal(i), before[i]
			// The C library borrows these two for a moment whenever Go starts a thread.
			if sigaction(s, nil, &now); now != before[i] && s != unix.SIGPROF && s != unix.SIGSTKFLT {
				sigaction(s, &before[i], nil)
			}
		}
	}
}

// Offer is one way in which a provider can make an endpoint.
type Offer struct {
	Provider string // with its layers, as in "verbs;ofi_rxm"
	Domain   string // an adapter, or a network interface
	Protocol string // equal for the offers whose endpoints can talk to each other
	IPv6     bool

	InjectSize, MaxMessage int
	NeedsLocal             bool // local buffers must be registered too
	Pins                   bool // a registration is of pages, and not of addresses

	library *Library
	info    *info
}

// Offers calls f with a provider's reliable endpoints that have messages and RDMA, or with all providers' for an empty
// name. They are in the library's order of preference, and can be opened until f returns.
func (l *Library) Offers(provider string, f func([]Offer) error) error {
	return l.offersWith(0, provider, f)
}

// ReachesOtherHosts reports whether a provider has such an endpoint that does. That takes a question of its own, since
// an offer need not list a capability that nobody has asked for.
func (l *Library) ReachesOtherHosts(provider string) (reaches bool, err error) {
	err = l.offersWith(capRemoteComm, provider, func(offers []Offer) error {
		reaches = len(offers) > 0
		return nil
	})
	return reaches, err
}

func (l *Library) offersWith(caps uint64, provider string, f func([]Offer) error) error {
	hints := at[info](invoke(l.dupInfo, 0))
	if hints == nil {
		return l.failure("fi_dupinfo", int(unix.ENOMEM))
	}
	defer l.free(hints)
	hints.caps, hints.mode, hints.ep.kind = capMsg|capRMA|caps, modeContext|modeContext2, epRDM
	hints.tx.order, hints.rx.order = orderSAS, orderSAS
	hints.domain.threading, hints.domain.resources = threadDomain, rmEnabled
	hints.domain.mrMode = mrLocal | mrVirtAddr | mrAllocated | mrProvKey | mrEndpoint
	if provider != "" { // the library frees it
		hints.fabric.provider = invoke(dlsym(everywhere, "strdup"), uintptr(unsafe.Pointer(cString(provider))))
	}
	var first *info
	result := invoke(l.getInfo, apiVersion, 0, 0, 0, uintptr(unsafe.Pointer(hints)), uintptr(unsafe.Pointer(&first)))
	if err := l.check("fi_getinfo", result); errors.Is(err, unix.Errno(errNoData)) {
		return f(nil)
	} else if err != nil {
		return err
	}
	defer l.free(first)
	var offers []Offer
	for i := first; i != nil; i = i.next {
		if i.domain.keySize <= 8 {
			offers = append(offers, l.offer(i))
		}
	}
	return f(offers)
}

func (l *Library) offer(i *info) Offer {
	const most = 1 << 30
	provider := goString(i.fabric.provider)
	return Offer{
		Provider: provider, Domain: goString(i.domain.name), IPv6: i.format == formatIPv6,
		Protocol:   fmt.Sprintf("%s %d.%d %d", provider, i.ep.protocol, i.ep.version, i.format),
		InjectSize: int(min(i.tx.injectSize, most)), MaxMessage: int(min(i.ep.maxMessage, most)),
		NeedsLocal: i.domain.mrMode&mrLocal != 0, Pins: i.domain.mrMode&(mrLocal|mrAllocated) != 0,
		library: l, info: i,
	}
}

func (l *Library) free(i *info) { invoke(l.freeInfo, uintptr(unsafe.Pointer(i))) }
