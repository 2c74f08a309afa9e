package mpi_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

// sizes straddle each limit of the engine and its transports.
var sizes = []int{0, 1, 32, 33, 8 << 10, 8<<10 + 1, 32<<10 - 1, 32 << 10, 32<<10 + 64, 32<<10 + 65, 100_001, 512 << 10, 512<<10 + 1, 2<<20 + 3}

func ring(t testing.TB, c *mpi.Comm) {
	next, prev := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	for _, n := range sizes {
		got := make([]byte, n+8)
		s, err := mpi.Sendrecv(c, got, prev, mpi.AnyTag, noise(c.Rank(), n), next, n)
		check(t, err)
		if s != (mpi.Status{Source: prev, Tag: n, Count: n}) || !bytes.Equal(got, append(noise(prev, n), make([]byte, 8)...)) {
			t.Fatalf("%d bytes arrived wrong, with status %+v", n, s)
		}
	}
}

func TestRing(t *testing.T)      { run(t, 3, ring) }
func TestRingOfOne(t *testing.T) { mpitest.Run(t, 1, ring) }

func TestSelfSendWakesASleeper(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		time.AfterFunc(10*time.Millisecond, func() { mpi.Isend(c, []int{1}, c.Rank(), 0) })
		recv(t, c, []int{0}, c.Rank(), 0)
	})
}

// With this many senders, some get short rings.
func TestRandomTrafficKeepsOrder(t *testing.T) {
	const each = 100
	size := func(r *rand.Rand) int { return r.IntN(1 << r.IntN(17)) }
	data := noise(0, each+1<<16)
	run(t, 15, func(t testing.TB, c *mpi.Comm) {
		if c.Rank() != 0 {
			r := rand.New(rand.NewPCG(1, uint64(c.Rank())))
			var sends []mpi.Request
			for i := range each {
				sends = append(sends, mpi.Isend(c, data[i:][:size(r)], 0, i))
			}
			check(t, mpi.WaitAll(sends))
			return
		}
		seen, random := make([]int, c.Size()), make([]*rand.Rand, c.Size())
		for rank := range random {
			random[rank] = rand.New(rand.NewPCG(1, uint64(rank)))
		}
		got := make([]byte, 1<<16)
		for range each * (c.Size() - 1) {
			s := recv(t, c, got, mpi.AnySource, mpi.AnyTag)
			i := seen[s.Source]
			if s.Tag != i || !bytes.Equal(got[:s.Count], data[i:][:size(random[s.Source])]) {
				t.Fatalf("message %d arrived wrong, with status %+v", i, s)
			}
			seen[s.Source]++
		}
	})
}

func TestManyUnexpected(t *testing.T) {
	const n = 100_000
	mpitest.Run(t, 2, func(t testing.TB, c *mpi.Comm) {
		x := []int{0}
		for i := 0; i < n && c.Rank() == 0; i++ {
			x[0] = i
			check(t, mpi.Send(c, x, 1, i))
		}
		check(t, c.Barrier())
		for i := n - 1; i >= 0 && c.Rank() == 1; i-- {
			if recv(t, c, x, mpi.AnySource, i); x[0] != i {
				t.Fatalf("tag %d carried %d", i, x[0])
			}
		}
	})
}

func TestFastSenderIsHeldBack(t *testing.T) {
	const n, size = 5000, 8 << 10
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		buf := make([]byte, size)
		if c.Rank() == 1 {
			check(t, c.Barrier())
			check(t, c.Barrier())
			for range n + 1 {
				recv(t, c, buf, 0, 0)
			}
			return
		}
		sends := make([]mpi.Request, n)
		for i := range sends {
			sends[i] = mpi.Isend(c, buf, 1, 0)
		}
		last := mpi.Isend(c, buf, 1, 0)
		check(t, c.Barrier())
		if _, done, _ := last.Test(); done {
			t.Fatalf("a receiver kept %d bytes that it had not asked for", n*size)
		}
		check(t, c.Barrier())
		check(t, mpi.WaitAll(append(sends, last)))
	})
}

// The sender changes its buffer under its pending sends, to show which of them had left it already.
func TestShortSynchronousSendsAreHeldBackToo(t *testing.T) {
	const n, size, credit = 40_000, 1 << 10, 16 << 20
	mpitest.Run(t, 2, func(t testing.TB, c *mpi.Comm) {
		for pass := range 3 { // the credit must come back
			buf, kept := make([]byte, size), 0
			var sends []mpi.Request
			for i := 0; i < n && c.Rank() == 0; i++ {
				sends = append(sends, mpi.Issend(c, buf, 1, 0))
			}
			check(t, mpi.Send(c, make([]byte, 2*size), 1-c.Rank(), 1)) // which deadlocks unless they have left it credit
			check(t, c.Barrier())
			buf[0] = 1
			check(t, c.Barrier())
			recv(t, c, make([]byte, 2*size), 1-c.Rank(), 1)
			check(t, mpi.WaitAll(sends))
			for i := 0; i < n && c.Rank() == 1; i++ {
				if recv(t, c, buf, 0, 0); buf[0] == 0 {
					kept += size
				}
			}
			if c.Rank() == 1 && (kept > credit || kept < credit/4) {
				t.Errorf("in pass %d the receiver kept %d bytes", pass, kept)
			}
		}
	})
}

// A C program's threads stand by while one polls. Each answer here needs another thread to take over, to be woken, or
// after a pause to have fallen asleep.
func TestThreadsTakeTurnsAtPolling(t *testing.T) {
	const threads, rounds = 3, 600
	inTurn := func(t testing.TB, c *mpi.Comm) {
		var answering sync.WaitGroup
		for tag := 0; tag < threads && c.Rank() == 1; tag++ {
			answering.Go(func() {
				for x := []int{0}; x[0] >= 0; {
					if tag == 0 {
						_, err := c.Probe(0, tag)
						check(t, err)
					}
					recv(t, c, x, 0, tag)
					check(t, mpi.Send(c, []int{2 * x[0]}, 0, tag))
				}
			})
		}
		answering.Wait()
		for i := rounds; i >= -threads && c.Rank() == 0; i-- {
			if i%50 == 0 {
				time.Sleep(time.Duration(i) * time.Microsecond)
			}
			x, tag := []int{i}, (i+threads)%threads
			check(t, mpi.Send(c, x, 1, tag))
			if recv(t, c, x, 1, tag); x[0] != 2*i {
				t.Fatalf("the answer to %d is %d", i, x[0])
			}
		}
	}
	asInC := comm.OptionFunc(func(c *comm.Config) { c.OwnThreads = true })
	over(t, 2, inTurn, onOwnCore(1), asInC)
	over(t, 2, inTurn, func(rank int, env map[string]string) string { return onOwnCore(1)(rank, env) + forcedTCP(rank, env) }, asInC)
}

func TestGoroutines(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		var workers sync.WaitGroup
		for tag := range 8 {
			workers.Go(func() {
				src, dst := noise(tag, 1<<(2*tag+2)), make([]byte, 1<<(2*tag+2))
				for range 100 {
					clear(dst)
					if _, err := mpi.Sendrecv(c, dst, 1-c.Rank(), tag, src, 1-c.Rank(), tag); err != nil || !bytes.Equal(dst, src) {
						t.Errorf("tag %d arrived wrong: %v", tag, err)
					}
				}
			})
		}
		workers.Wait()
	})
}

func TestProgressOutsideCalls(t *testing.T) {
	received := make(chan struct{})
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		buf := make([]byte, 1<<20)
		if c.Rank() == 0 {
			r := mpi.Isend(c, buf, 1, 0)
			<-received
			check(t, mpi.WaitAll([]mpi.Request{r}))
			return
		}
		recv(t, c, buf, 0, 0)
		received <- struct{}{}
	})
}

// The shortest travel with their requests to send.
func TestSynchronousSendsOfAnyLength(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		for _, n := range []int{0, 2, 1 << 10, 1<<10 + 1} {
			for _, room := range []int{n + 1, n / 2} {
				got := make([]byte, room)
				send := mpi.Issend(c, noise(c.Rank(), n), 1-c.Rank(), 0)
				if s := must(c.Probe(1-c.Rank(), 0)); s.Count != n {
					t.Errorf("a probe finds %d of %d bytes", s.Count, n)
				}
				if _, err := mpi.Recv(c, got, 1-c.Rank(), 0); room < n {
					wantError(t, err, mpi.ErrTruncated)
				} else if err != nil || !bytes.Equal(got[:n], noise(1-c.Rank(), n)) {
					t.Errorf("%d bytes are wrong: %v", n, err)
				}
				must(send.Wait())
			}
		}
	})
}

func TestSsendWaitsForItsReceive(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		if c.Rank() == 0 {
			check(t, mpi.Ssend(c, []int16{1, 2, 3}, 1, 1))
			check(t, mpi.Send[byte](c, nil, 1, 2))
			return
		}
		s, err := c.Probe(mpi.AnySource, mpi.AnyTag)
		if err != nil || s != (mpi.Status{Source: 0, Tag: 1, Count: 3}) {
			t.Fatalf("Probe gave %+v, %v", s, err)
		}
		after := mpi.Irecv[byte](c, nil, 0, 2)
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
		defer cancel()
		_, err = after.WaitContext(ctx)
		wantError(t, err, context.DeadlineExceeded)
		recv(t, c, make([]int16, 3), 0, 1)
		_, err = after.Wait()
		check(t, err)
	})
}

func TestRequests(t *testing.T) {
	mpitest.Run(t, 1, func(t testing.TB, c *mpi.Comm) {
		never, soon := mpi.Irecv(c, []int{0}, 0, 1), mpi.Irecv(c, []int{0}, 0, 2)
		requests := []mpi.Request{{}, never, soon}
		check(t, mpi.Send(c, []int{7}, 0, 2))
		if i, s, err := mpi.WaitAny(requests); i != 2 || s.Tag != 2 || err != nil || requests[2] != (mpi.Request{}) {
			t.Errorf("WaitAny gave %d, %+v, %v", i, s, err)
		}
		reuse := mpi.Irecv(c, []int{0}, 0, 3)
		_, err := soon.Wait()
		wantError(t, err, mpi.ErrRequest)
		if soon.Cancel() || !never.Cancel() || never.Cancel() || !reuse.Cancel() {
			t.Error("Cancel must succeed once, and only for a pending receive")
		}
		_, _, err = mpi.WaitAny(requests)
		wantError(t, err, mpi.ErrCanceled)
		if i, _, err := mpi.WaitAny(requests); i != mpi.Undefined || err != nil {
			t.Errorf("WaitAny of zero requests gave %d, %v", i, err)
		}
		if s, done, err := mpi.Irecv(c, []int{0}, mpi.ProcNull, 0).Test(); !done || err != nil || s.Source != mpi.ProcNull {
			t.Errorf("a receive from ProcNull gave %+v, %t, %v", s, done, err)
		}
	})
}

func TestMismatchedMessages(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		for _, n := range []int{8, 200_000} {
			if c.Rank() == 0 {
				for range 3 {
					check(t, mpi.Send(c, noise(1, n), 1, 0))
				}
				continue
			}
			got := make([]byte, n)
			s, err := mpi.Recv(c, got[:n/2], 0, 0)
			wantError(t, err, mpi.ErrTruncated)
			if s.Count != n || !bytes.Equal(got, append(noise(1, n)[:n/2], make([]byte, n/2)...)) {
				t.Errorf("truncating %d bytes gave wrong data or status %+v", n, s)
			}
			_, err = mpi.Recv(c, make([]int8, n), 0, 0)
			wantError(t, err, mpi.ErrType)
			recv(t, c, got, 0, 0)
		}
	})
}

func TestBadArguments(t *testing.T) {
	mpitest.Run(t, 1, func(t testing.TB, c *mpi.Comm) {
		x := make([]int, 4)
		const want = "mpi: rank 0: Send with rank 5: invalid argument: there is no rank 5, only 0 to 0"
		if err := mpi.Send(c, x, 5, 0); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
		wantError(t, mpi.Send(c, x, mpi.AnySource, 0), mpi.ErrArgument)
		wantError(t, mpi.Send(c, x, 0, mpi.AnyTag), mpi.ErrArgument)
		wantError(t, mpi.Send(c, []struct{ A [2]string }{{}}, 0, 0), mpi.ErrType)
		wantError(t, mpi.WaitAll([]mpi.Request{mpi.Irecv(c, x, 1, 0)}), mpi.ErrArgument)
		wantError(t, mpi.Bcast(c, x, 1), mpi.ErrArgument)
		wantError(t, mpi.Allreduce(c, x[:2], x[1:3], mpi.Sum), mpi.ErrArgument)
		wantError(t, mpi.Allreduce(c, x[:1], x[2:], mpi.Sum), mpi.ErrArgument)
		wantError(t, mpi.Allreduce(c, x, x, nil), mpi.ErrArgument)
	})
}

func TestNoAllocation(t *testing.T) {
	const runs = 100
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		type point struct{ X, Y float32 }
		small, large, sum := make([]point, 2), make([]byte, 200_000), []float64{0}
		peer := 1 - c.Rank()
		round := func() {
			check(t, mpi.Send(c, small[:1], peer, 0))
			recv(t, c, small[1:], peer, 0)
			check(t, mpi.WaitAll([]mpi.Request{mpi.Irecv(c, large[:100_000], peer, 1), mpi.Isend(c, large[100_000:], peer, 1)}))
			check(t, mpi.Allreduce(c, sum, sum, mpi.Sum))
			check(t, mpi.Bcast(c, sum, 0))
			check(t, c.Barrier())
		}
		for range runs {
			round()
		}
		if c.Rank() == 1 {
			for range runs + 1 {
				round()
			}
		} else if n := testing.AllocsPerRun(runs, round); n != 0 {
			t.Errorf("a round of messages allocates %v times", n)
		}
		check(t, c.Barrier())
	})
}
