package bench

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-mpi/muster/mpi"
)

// bench/twin/twin.c has the same loops in C. Change both together.

// trial is a benchmark at one size.
type trial struct {
	*mpi.Comm
	size, iterations int
}

// pattern returns the bytes that a rank sends.
func pattern(rank, size int) []byte {
	b := make([]byte, size)
	for i := range b {
		b[i] = byte(i%251 + rank + 1)
	}
	return b
}

// time returns the microseconds that one round takes on the slowest rank. A
// warm-up comes first, and got is cleared after it, to show what the timed rounds leave.
func (t trial) time(got []byte, round func() error) (float64, error) {
	var elapsed time.Duration
	for _, n := range []int{t.warmUp(), t.iterations} {
		clear(got)
		if err := t.Barrier(); err != nil {
			return 0, err
		}
		start := time.Now()
		for range n {
			if err := round(); err != nil {
				return 0, err
			}
		}
		elapsed = time.Since(start)
	}
	return mpi.AllreduceValue(t.Comm, elapsed.Seconds()*1e6/float64(t.iterations), mpi.Max)
}

func (t trial) warmUp() int { return t.iterations/10 + 1 }

// verified passes on a figure if the data is right.
func (t trial) verified(value float64, err error, right bool) (float64, error) {
	if err == nil && !right {
		err = fmt.Errorf("rank %d has wrong data at a size of %d bytes", t.Rank(), t.size)
	}
	return value, err
}

// latency is half a round trip.
func latency(t trial) (float64, error) {
	c, src, dst := t.Comm, pattern(t.Rank(), t.size), make([]byte, t.size)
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
	us, err := t.time(dst, round)
	return t.verified(us/2, err, bytes.Equal(dst, pattern(1-c.Rank(), t.size)))
}

// columnStride is the length of a matrix's rows.
const columnStride = 16

// column is half a round trip for one column of a matrix of doubles. Each rank sends its first, and receives its second.
func column(t trial) (float64, error) {
	c, rows, peer := t.Comm, t.size/8, 1-t.Rank()
	matrix := make([]float64, rows*columnStride)
	for i := range rows {
		matrix[i*columnStride] = float64(i + t.Rank())
	}
	out := mpi.Strided[float64]{Data: matrix, Count: rows, Block: 1, Stride: columnStride}
	in := mpi.Strided[float64]{Data: matrix[1:], Count: rows, Block: 1, Stride: columnStride}
	us, err := t.time(nil, func() (err error) {
		if peer == 1 {
			err = mpi.SendStrided(c, out, peer, 0)
		}
		if err == nil {
			_, err = mpi.RecvStrided(c, in, peer, 0)
		}
		if err == nil && peer == 0 {
			err = mpi.SendStrided(c, out, peer, 0)
		}
		return err
	})
	right := true
	for i := range rows {
		right = right && matrix[i*columnStride+1] == float64(i+peer)
	}
	return t.verified(us/2, err, right)
}

// window is how many messages a stream keeps in flight.
const window = 64

// stream is the time for each message of a one-way stream. As in OSU's, a window's
// receives share one buffer, which is harmless because they all get the same bytes.
func stream(t trial) (float64, error) {
	c, buf, requests := t.Comm, pattern(0, t.size), make([]mpi.Request, window)
	var got []byte
	round := func() error {
		for i := range requests {
			requests[i] = mpi.Isend(c, buf, 1, 0)
		}
		if err := mpi.WaitAll(requests); err != nil {
			return err
		}
		_, err := mpi.Recv[byte](c, nil, 1, 1)
		return err
	}
	if c.Rank() == 1 {
		got, round = buf, func() error {
			for i := range requests {
				requests[i] = mpi.Irecv(c, buf, 0, 0)
			}
			if err := mpi.WaitAll(requests); err != nil {
				return err
			}
			return mpi.Send[byte](c, nil, 0, 1)
		}
	}
	t.iterations = t.iterations/window + 1
	us, err := t.time(got, round)
	return t.verified(us/window, err, bytes.Equal(buf, pattern(0, t.size)))
}

func bandwidth(t trial) (float64, error) {
	us, err := stream(t)
	return float64(t.size) / us, err
}

func rate(t trial) (float64, error) {
	us, err := stream(t)
	return 1e6 / us, err
}

// halo is the exchange of examples/heat: a row to each neighbour and one from each, here round a ring.
func halo(t trial) (float64, error) {
	c, src, dst := t.Comm, pattern(t.Rank(), t.size), make([]byte, 2*t.size)
	up, down := (c.Rank()+c.Size()-1)%c.Size(), (c.Rank()+1)%c.Size()
	us, err := t.time(dst, func() error {
		return mpi.WaitAll([]mpi.Request{
			mpi.Irecv(c, dst[:t.size], up, 0), mpi.Irecv(c, dst[t.size:], down, 1), mpi.Isend(c, src, up, 1), mpi.Isend(c, src, down, 0),
		})
	})
	return t.verified(us, err, bytes.Equal(dst, append(pattern(up, t.size), pattern(down, t.size)...)))
}

func barrier(t trial) (float64, error) { return t.time(nil, t.Barrier) }

// bcast takes turns at being the root, so that no rank can run ahead of the others.
func bcast(t trial) (float64, error) { return broadcasts(t, 1) }

// bcastStream keeps one root, which may run ahead.
func bcastStream(t trial) (float64, error) { return broadcasts(t, 0) }

func broadcasts(t trial, step int) (float64, error) {
	buf, root := make([]byte, t.size), 0
	if t.Rank() == 0 {
		buf = pattern(0, t.size)
	}
	us, err := t.time(nil, func() error {
		err := mpi.Bcast(t.Comm, buf, root)
		root = (root + step) % t.Size()
		return err
	})
	return t.verified(us, err, bytes.Equal(buf, pattern(0, t.size)))
}

// summands returns a rank's floats, and a test of the sum over all ranks.
func (t trial) summands() (src []float64, right func(sum []float64) bool) {
	src = make([]float64, t.size/8)
	for i := range src {
		src[i] = float64(i%1000 + t.Rank())
	}
	return src, func(sum []float64) bool {
		for i, v := range sum {
			if v != float64(t.Size()*(i%1000)+t.Size()*(t.Size()-1)/2) {
				return false
			}
		}
		return true
	}
}

func allreduce(t trial) (float64, error) {
	src, right := t.summands()
	dst := make([]float64, len(src))
	us, err := t.time(nil, func() error { return mpi.Allreduce(t.Comm, dst, src, mpi.Sum) })
	return t.verified(us, err, right(dst))
}

func iallreduce(t trial) (float64, error) {
	src, right := t.summands()
	dst := make([]float64, len(src))
	us, err := t.time(nil, func() error {
		_, err := mpi.Iallreduce(t.Comm, dst, src, mpi.Sum).Wait()
		return err
	})
	return t.verified(us, err, right(dst))
}

func reduce(t trial) (float64, error) {
	return toRoot(t, func(dst, src []float64) error { return mpi.Reduce(t.Comm, dst, src, mpi.Sum, 0) })
}

func ireduce(t trial) (float64, error) {
	return toRoot(t, func(dst, src []float64) error {
		_, err := mpi.Ireduce(t.Comm, dst, src, mpi.Sum, 0).Wait()
		return err
	})
}

func toRoot(t trial, reduce func(dst, src []float64) error) (float64, error) {
	src, right := t.summands()
	var dst []float64
	if t.Rank() == 0 {
		dst = make([]float64, len(src))
	}
	us, err := t.time(nil, func() error { return reduce(dst, src) })
	return t.verified(us, err, right(dst))
}

// fromAll returns the patterns of all ranks, one after the other.
func (t trial) fromAll() (all []byte) {
	for rank := range t.Size() {
		all = append(all, pattern(rank, t.size)...)
	}
	return all
}

func gather(t trial) (float64, error) {
	var dst, want []byte
	if t.Rank() == 0 {
		dst, want = make([]byte, t.size*t.Size()), t.fromAll()
	}
	src := pattern(t.Rank(), t.size)
	us, err := t.time(dst, func() error { return mpi.Gather(t.Comm, dst, src, 0) })
	return t.verified(us, err, bytes.Equal(dst, want))
}

func allgather(t trial) (float64, error) {
	src, dst := pattern(t.Rank(), t.size), make([]byte, t.size*t.Size())
	us, err := t.time(dst, func() error { return mpi.Allgather(t.Comm, dst, src) })
	return t.verified(us, err, bytes.Equal(dst, t.fromAll()))
}

func alltoall(t trial) (float64, error) {
	return toEach(t, func(dst, src []byte) error { return mpi.Alltoall(t.Comm, dst, src) })
}

func alltoallv(t trial) (float64, error) {
	counts := slices.Repeat([]int{t.size}, t.Size())
	return toEach(t, func(dst, src []byte) error { return mpi.Alltoallv(t.Comm, dst, counts, src, counts) })
}

func toEach(t trial, exchange func(dst, src []byte) error) (float64, error) {
	src, dst := bytes.Repeat(pattern(t.Rank(), t.size), t.Size()), make([]byte, t.size*t.Size())
	us, err := t.time(dst, func() error { return exchange(dst, src) })
	return t.verified(us, err, bytes.Equal(dst, t.fromAll()))
}

// fenced times one access to the next rank's window, and the fence that completes it.
func fenced(t trial, access func(w *mpi.Win[float64], buf []float64, peer int) error, want func(own, peer float64) (buf, window float64)) (float64, error) {
	w, err := mpi.NewWin[float64](t.Comm, t.size/8)
	if err != nil {
		return 0, err
	}
	buf, peer := make([]float64, t.size/8), 1-t.Rank()
	for i := range buf {
		buf[i], w.Local()[i] = float64(t.Rank()+1), float64(t.Rank()+1)
	}
	if err := w.Fence(); err != nil {
		return 0, err
	}
	us, err := t.time(nil, func() error { return errors.Join(access(w, buf, peer), w.Fence()) })
	inBuf, inWindow := want(float64(t.Rank()+1), float64(peer+1))
	right := true
	for i := range buf {
		right = right && buf[i] == inBuf && w.Local()[i] == inWindow
	}
	return t.verified(us, errors.Join(err, w.Close()), right)
}

func put(t trial) (float64, error) {
	return fenced(t, func(w *mpi.Win[float64], buf []float64, peer int) error { return w.Put(buf, peer, 0) },
		func(own, peer float64) (float64, float64) { return own, peer })
}

func get(t trial) (float64, error) {
	return fenced(t, func(w *mpi.Win[float64], buf []float64, peer int) error { return w.Get(buf, peer, 0) },
		func(own, peer float64) (float64, float64) { return peer, own })
}

func accumulate(t trial) (float64, error) {
	return fenced(t, func(w *mpi.Win[float64], buf []float64, peer int) error { return w.Accumulate(buf, peer, 0, mpi.Sum) },
		func(own, peer float64) (float64, float64) { return own, own + peer*float64(t.warmUp()+t.iterations) })
}

// fetchOp has rank 0 count up a word of rank 1's, under a lock that it keeps.
func fetchOp(t trial) (float64, error) {
	w, err := mpi.NewWin[int64](t.Comm, 2)
	if err != nil {
		return 0, err
	}
	if err := w.LockAll(); err != nil {
		return 0, err
	}
	last := int64(-1)
	us, err := t.time(nil, func() (err error) {
		if t.Rank() == 0 {
			if last, err = w.FetchOp(1, 1, 0, mpi.Sum); err == nil {
				err = w.Flush(1)
			}
		}
		return err
	})
	return t.verified(us, errors.Join(err, w.UnlockAll(), w.Close()), t.Rank() != 0 || last == int64(t.warmUp()+t.iterations-1))
}
