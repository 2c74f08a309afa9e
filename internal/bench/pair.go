package bench

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/muster-mpi/muster/mpi"
)

// window is how many messages bandwidth keeps in flight.
const window = 64

// pattern returns the bytes that a rank sends.
func pattern(rank, size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(rank)}).Read(b) // never fails
	return b
}

// timed returns the seconds that one round takes. A warm-up comes first. Both must
// leave in got, unless it is nil, what the other rank sends.
func timed(c *mpi.Comm, iterations int, got []byte, round func() error) (float64, error) {
	want := pattern(1-c.Rank(), len(got))
	var elapsed time.Duration
	for _, n := range []int{iterations/10 + 1, iterations} {
		clear(got)
		if err := c.Barrier(); err != nil {
			return 0, err
		}
		start := time.Now()
		for range n {
			if err := round(); err != nil {
				return 0, err
			}
		}
		elapsed = time.Since(start)
		if !bytes.Equal(got, want) {
			return 0, fmt.Errorf("rank %d received wrong data in a message of %d bytes", c.Rank(), len(got))
		}
	}
	return elapsed.Seconds() / float64(iterations), nil
}

// latency returns half a round trip, in microseconds.
func latency(c *mpi.Comm, size, iterations int) (float64, error) {
	src, dst := pattern(c.Rank(), size), make([]byte, size)
	round := func() error {
		if err := mpi.Send(c, src, 1, 0); err != nil {
			return err
		}
		_, err := mpi.Recv(c, dst, 1, 0)
		return err
	}
	if c.Rank() == 1 {
		round = func() error {
			if _, err := mpi.Recv(c, dst, 0, 0); err != nil {
				return err
			}
			return mpi.Send(c, src, 0, 0)
		}
	}
	seconds, err := timed(c, iterations, dst, round)
	return seconds / 2 * 1e6, err
}

// bandwidth returns the rate of a one-way stream, in MB/s. As in OSU's, a window's
// receives share one buffer, which is harmless because they all get the same bytes.
func bandwidth(c *mpi.Comm, size, iterations int) (float64, error) {
	requests := make([]mpi.Request, window)
	src := pattern(0, size)
	var dst []byte
	round := func() error {
		for i := range requests {
			requests[i] = mpi.Isend(c, src, 1, 0)
		}
		if err := mpi.WaitAll(requests); err != nil {
			return err
		}
		_, err := mpi.Recv[byte](c, nil, 1, 1)
		return err
	}
	if c.Rank() == 1 {
		dst = make([]byte, size)
		round = func() error {
			for i := range requests {
				requests[i] = mpi.Irecv(c, dst, 0, 0)
			}
			if err := mpi.WaitAll(requests); err != nil {
				return err
			}
			return mpi.Send[byte](c, nil, 0, 1)
		}
	}
	seconds, err := timed(c, iterations, dst, round)
	return float64(size) * window / 1e6 / seconds, err
}
