package pmix

import (
	"fmt"
	"slices"
)

// hello is a client's first message. The server answers it with no header: a
// status, and on success an index for the client.
type hello struct {
	security   string
	proc       proc
	version    version
	ours       bool // the client is muster's library
	encoding   string
	bufferKind uint8
}

// version is a release of libpmix: major, minor, patch.
type version [3]int

func (v version) atLeast(w version) bool { return slices.Compare(v[:], w[:]) >= 0 }

func parseHello(body []byte) (hello, error) {
	d := decoder{b: body}
	h := hello{security: d.cString()}
	d.take(uint64(d.u32())) // a credential, which is only the client's claim
	if kind := d.u8(); kind != 0 {
		d.fail(errUnsupported, "the client is a tool, of kind %d", kind)
	}
	h.proc = proc{d.cString(), d.u32()}
	release := d.cString()
	h.ours = release == clientVersion
	// A suffix such as "rc2" stops the scan, after the parts that matter.
	_, _ = fmt.Sscanf(release, "%d.%d.%d", &h.version[0], &h.version[1], &h.version[2])
	if d.more() {
		h.encoding, h.bufferKind = d.cString(), d.u8()
	}
	return h, d.err
}

// check says why we cannot serve a client.
func (h hello) check() error {
	switch {
	case h.security != "native" && h.security != "none":
		return fmt.Errorf("PMIx security mode %.20q is %w; leave PMIX_SECURITY_MODE as muster sets it", h.security, errUnsupported)
	case h.encoding != "v3":
		return fmt.Errorf("PMIx encoding %.20q is %w; muster needs libpmix 3 or later, and no PMIX_SERVER_URI variable but its own", h.encoding, errUnsupported)
	case h.bufferKind != plainBuffer:
		return fmt.Errorf("described PMIx buffers are %w; leave PMIX_BFROP_BUFFER_TYPE as muster sets it", errUnsupported)
	}
	return nil
}
