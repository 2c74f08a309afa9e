//go:build !(linux && (amd64 || arm64) && (fabric || libmpi))

package comm

import (
	"errors"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

func unlinked() error {
	return errors.New("the program was built without libfabric; build it with `go build -tags fabric`, on Linux")
}

func (r *routes) openFabric(bool) (transport.Fabric, *fabricCard, error) { return nil, nil, unlinked() }
func (r *routes) listProviders() (string, []Provider, error)             { return "", nil, unlinked() }
