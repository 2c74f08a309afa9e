package agent

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"

	"github.com/muster-mpi/muster/internal/run/link"
)

// stored is where an executable that the launcher sent has gone.
type stored struct {
	path string
	err  error
}

// receiveImage stores an executable, which then serves all runs.
func (a *agent) receiveImage(stream net.Conn) {
	defer stream.Close()
	image, err := link.ReadMessage[link.Image](stream)
	if err != nil {
		return // the link has dropped
	}
	path, err := a.store(image, stream)
	if err != nil {
		err = fmt.Errorf("cannot store a copy of %s: %w", image.Name, err)
	}
	a.images.put(image, stored{path, err})
	_, _ = io.Copy(io.Discard, stream) // after a failure, so that the sender is not left waiting
}

func (a *agent) store(image link.Image, from io.Reader) (string, error) {
	dir, err := a.home()
	if err == nil {
		dir, err = os.MkdirTemp(dir, "program")
	}
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, filepath.Base(image.Name))
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	_, err = io.CopyN(io.MultiWriter(f, sum), from, image.Size)
	if err = errors.Join(err, f.Close()); err == nil && [32]byte(sum.Sum(nil)) != image.Sum {
		err = errors.New("it arrived damaged")
	}
	return path, err
}

// awaitImage returns the path of an executable, once it has arrived.
func (a *agent) awaitImage(image link.Image) (string, error) {
	s, err := a.images.take(image, a.link.Closed())
	if err != nil {
		return "", err
	}
	a.images.put(image, s)
	return s.path, s.err
}
