package finding

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/wireup/stall"
)

const (
	maxFinding = 1 << 16
	// lastCall is how long Close goes on accepting, for connections of ranks that have just been ended.
	lastCall = 2 * time.Millisecond
	// writeTime bounds how long a rank that is stopped can hold up Close.
	writeTime = 5 * time.Second
)

// Listener takes the findings of one host's ranks.
type Listener struct {
	Socket   string // the value for Variable
	listener *net.UnixListener
	serving  sync.WaitGroup
}

// Listen calls found for each finding, on any goroutine.
func Listen(found func(Finding)) (_ *Listener, err error) {
	l := &Listener{Socket: "@muster-findings/" + rand.Text()}
	if l.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: l.Socket}); err != nil {
		return nil, err
	}
	l.serving.Go(func() {
		for {
			conn, err := l.listener.AcceptUnix()
			if errors.Is(err, os.ErrDeadlineExceeded) {
				return
			} else if err != nil {
				time.Sleep(100 * time.Millisecond) // out of files
				continue
			}
			l.serving.Go(func() { serve(conn, found) })
		}
	})
	return l, nil
}

func serve(conn *net.UnixConn, found func(Finding)) {
	defer conn.Close()
	var f Finding
	if _, own := stall.OwnPeer(conn); own && conn.SetReadDeadline(time.Now().Add(writeTime)) == nil &&
		json.NewDecoder(io.LimitReader(conn, maxFinding)).Decode(&f) == nil && len(f.Sides) > 0 {
		found(f)
		_, _ = conn.Write([]byte{0}) // it fails only for a rank that has ended
	}
}

// Close returns when all that ranks have written has been passed on.
func (l *Listener) Close() error {
	err := l.listener.SetDeadline(time.Now().Add(lastCall))
	l.serving.Wait()
	return errors.Join(err, l.listener.Close())
}
