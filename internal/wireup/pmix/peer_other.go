//go:build !linux

package pmix

import (
	"errors"
	"net"
)

// peerUID cannot tell who is connecting, so the server admits nobody.
func peerUID(*net.TCPConn) (int, error) { return 0, errors.ErrUnsupported }
