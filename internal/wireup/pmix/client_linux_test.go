package pmix

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/wireup"
	"github.com/muster-mpi/muster/internal/wireup/wireuptest"
)

func joinAs(t *testing.T, s *Server, rank int) wireup.Client {
	t.Helper()
	env := map[string]string{}
	for _, pair := range s.Env(rank) {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	c, err := Dial(func(name string) string { return env[name] })
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// swapValues has every rank read every rank's value, over several fences.
func swapValues(c wireup.Client) error {
	for _, n := range []int{3, 0, 1 << 20} {
		key := fmt.Sprint("pmix.\x00", n)
		if err := errors.Join(c.Put(key, bytes.Repeat([]byte{byte(c.Rank())}, n)), c.Fence()); err != nil {
			return err
		}
		for rank := range c.Size() {
			if got, err := c.Get(rank, key); err != nil || !bytes.Equal(got, bytes.Repeat([]byte{byte(rank)}, n)) {
				return fmt.Errorf("%q of rank %d is %.20q, %w", key, rank, got, err)
			}
			if _, err := c.Get(rank, "never put"); !errors.Is(err, wireup.ErrNotFound) {
				return fmt.Errorf("a missing key of rank %d gives %w", rank, err)
			}
		}
	}
	return c.Fence()
}

func TestClientsOnTwoHosts(t *testing.T) {
	cluster := wireuptest.New(t.TempDir(), 0, 0, 1)
	first, second := listen(t, cluster, 0), listen(t, cluster, 1)
	var ranks sync.WaitGroup
	for rank, s := range []*Server{first, first, second} {
		c := joinAs(t, s, rank)
		if c.Rank() != rank || c.Size() != 3 {
			t.Errorf("rank %d is %d of %d", rank, c.Rank(), c.Size())
		}
		ranks.Go(func() {
			if err := errors.Join(swapValues(c), c.Close()); err != nil {
				t.Errorf("rank %d: %v", rank, err)
				first.Close() // frees the others
				second.Close()
			}
		})
	}
	ranks.Wait()
	if !slices.Contains(cluster.Events(), "finalized 2") {
		t.Errorf("got events %q", cluster.Events())
	}
}

func TestAbortPassesABlockedFence(t *testing.T) {
	cluster := wireuptest.New(t.TempDir(), 0, 0)
	await := func(event string) {
		for !slices.Contains(cluster.Events(), event) {
			runtime.Gosched()
		}
	}
	s := listen(t, cluster, 0)
	c := joinAs(t, s, 0)
	fenced := make(chan error)
	go func() { fenced <- c.Fence() }()
	await("waiting 0")
	if err := c.Abort(42, "out of luck"); err != nil {
		t.Fatal(err)
	}
	await("aborted 0 42 out of luck")
	s.Close()
	if <-fenced == nil || c.Close() == nil {
		t.Error("a call succeeded without a launcher")
	}
}

func TestClientSpawnsAndPublishes(t *testing.T) {
	cluster := wireuptest.New(t.TempDir(), 0, 0)
	s := listen(t, cluster, 0)
	c, other := joinAs(t, s, 1), joinAs(t, s, 0)
	if c.Universe() != 2 || c.Program() != 0 {
		t.Errorf("got universe %d and program %d", c.Universe(), c.Program())
	}
	info := map[string]string{"wdir": "/w", "host": "n0", "env": "A=b", "path": "/no/such:/bin"}
	err := c.Spawn([]wireup.Command{{Args: []string{"sh", "x y"}, Ranks: 3, Info: info}}, "p")
	want := `rank 1 spawns 3 of ["/bin/sh" "x y"] with [A=b OMPI_PARENT_PORT=p] in "/w" on "n0"`
	if err != nil || !slices.Contains(cluster.Events(), want) {
		t.Errorf("%v; no %q in %q", err, want, cluster.Events())
	}
	if err := c.Spawn([]wireup.Command{{Args: []string{"missing"}, Ranks: 1}}, "p"); !errors.Is(err, wireup.ErrRefused) {
		t.Errorf("a missing program gave %v", err)
	}
	err = c.Publish("pmix.service", "port")
	if port, failure := other.Lookup("pmix.service"); port != "port" || err != nil {
		t.Errorf("got %q, %v, %v", port, err, failure)
	}
	err = c.Unpublish("pmix.service")
	if _, failure := other.Lookup("pmix.service"); !errors.Is(failure, wireup.ErrNotFound) || err != nil {
		t.Errorf("after it was withdrawn: %v, %v", err, failure)
	}
	if err := errors.Join(c.Close(), other.Close()); err != nil {
		t.Error(err)
	}
}
