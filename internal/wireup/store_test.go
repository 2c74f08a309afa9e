package wireup_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/muster-mpi/muster/internal/wireup"
	"github.com/muster-mpi/muster/internal/wireup/wireuptest"
)

// cluster sends every message through CBOR, as the launcher does. Delivery is
// immediate, so a request that has no answer when it returns is being held.
type cluster struct {
	*wireuptest.Cluster
	t        *testing.T
	messages int
	answers  []string
}

func newCluster(t *testing.T, hostOf ...int32) *cluster {
	c := &cluster{Cluster: wireuptest.New("", hostOf...), t: t}
	c.Carry = func(m wireup.Message) (out wireup.Message) {
		c.messages++
		b, err := cbor.Marshal(m)
		if err := errors.Join(err, cbor.Unmarshal(b, &out)); err != nil {
			t.Fatal(err)
		}
		return out
	}
	return c
}

func (c *cluster) entries(entries []wireup.Entry, err error) {
	var words []string
	for _, e := range entries {
		words = append(words, fmt.Sprintf("%s=%s", e.Key, e.Value))
	}
	if err != nil {
		words = append(words, err.Error())
	}
	c.answers = append(c.answers, strings.Join(words, " "))
}

func (c *cluster) done(err error) { c.entries(nil, err) }

func (c *cluster) fence(f wireup.Fence, ranks ...int) {
	for _, rank := range ranks {
		c.Of(rank).Fence(rank, f, func(id uint64, err error) { c.answers = append(c.answers, fmt.Sprint(id, " ", err)) })
	}
}

func (c *cluster) commit(rank int, scope wireup.Scope, key, value string) {
	c.t.Helper()
	if err := c.Of(rank).Commit(rank, []wireup.Entry{{Scope: scope, Key: []byte(key), Value: []byte(value)}}); err != nil {
		c.t.Fatal(err)
	}
}

// expect checks the answers since it was last called.
func (c *cluster) expect(want ...string) {
	c.t.Helper()
	if diff := cmp.Diff(want, c.answers); diff != "" {
		c.t.Fatalf("answers (-want +got):\n%s", diff)
	}
	c.answers = nil
}

const passed = "0 <nil>"

func TestOneHostNeedsNoHub(t *testing.T) {
	c := newCluster(t, 0, 0)
	c.commit(1, wireup.SameHost, "k", "v")
	c.fence(wireup.Fence{Collect: true}, 0, 1)
	c.Of(0).Get(wireup.Query{Rank: 1}, c.entries)
	c.expect(passed, passed, "k=v")
	if c.messages != 0 {
		t.Errorf("%d messages were sent", c.messages)
	}
}

func TestFenceRoundsStayApart(t *testing.T) {
	c := newCluster(t, 0, 2, 0) // host 1 has no rank
	c.fence(wireup.Fence{}, 0, 0, 2, 2)
	c.expect()
	c.fence(wireup.Fence{Members: []int{2, 1, 0}}, 1)
	c.expect(passed, passed, passed)
	c.fence(wireup.Fence{}, 1)
	c.expect(passed, passed, passed)
}

func TestSubsetsAndContexts(t *testing.T) {
	c := newCluster(t, 0, 0, 1, 2)
	c.fence(wireup.Fence{Members: []int{0, 2}, Context: true}, 0, 2)
	c.expect("4294967295 <nil>", "4294967295 <nil>")
	c.fence(wireup.Fence{Members: []int{1}, Context: true}, 1)
	c.expect("4294967294 <nil>")
	c.fence(wireup.Fence{Members: []int{0, 4}}, 0, 1)
	refused := "0 " + wireup.ErrMembers.Error()
	c.expect(refused, refused)
}

func TestTableCrossesHostsAtAFence(t *testing.T) {
	c := newCluster(t, 0, 1)
	const keys = 3000 // several batches
	for i := range keys {
		if err := c.Of(0).Put(0, fmt.Sprint("\xff", i), fmt.Sprint(i)); err != nil {
			t.Fatal(err)
		}
	}
	c.fence(wireup.Fence{}, 0, 1)
	for i := range keys {
		if value, _ := c.Of(1).Value(fmt.Sprint("\xff", i)); value != fmt.Sprint(i) {
			t.Fatalf("key %d is %q", i, value)
		}
	}
}

func TestCollectSavesFetches(t *testing.T) {
	c := newCluster(t, 0, 1)
	c.commit(1, wireup.SameHost, "shm", "near")
	c.commit(1, wireup.OtherHosts, "tcp", "far")
	c.fence(wireup.Fence{Collect: true}, 0, 1)
	c.messages = 0
	c.Of(0).Get(wireup.Query{Rank: 1, Key: "tcp"}, c.entries)
	c.expect(passed, passed, "tcp=far")
	if c.messages != 0 {
		t.Errorf("%d messages were sent", c.messages)
	}
	c.commit(1, wireup.OtherHosts, "late", "news")
	c.Of(0).Get(wireup.Query{Rank: 1, Key: "late"}, c.entries)
	c.expect("late=news tcp=far")
}

func TestGetWaitsForCommitOrExit(t *testing.T) {
	c := newCluster(t, 0, 1, 1)
	c.Of(0).Get(wireup.Query{Rank: 1}, c.entries)
	c.expect("not found")
	c.Of(0).Get(wireup.Query{Rank: 1, Wait: true}, c.entries)
	c.Of(0).Get(wireup.Query{Rank: 2, Wait: true}, c.entries)
	c.Of(1).Get(wireup.Query{Rank: 2, Wait: true}, c.entries)
	c.expect()
	c.commit(1, wireup.OtherHosts, "k", "v")
	c.expect("k=v")
	c.Of(2).Exited(2)
	c.expect("not found", "not found")
}

func TestJoiningAgainDropsOldEntries(t *testing.T) {
	c := newCluster(t, 0, 0)
	c.Of(1).Join(1)
	c.commit(1, wireup.SameHost, "k", "v")
	c.Of(1).Join(1)
	c.Of(0).Get(wireup.Query{Rank: 1}, c.entries)
	c.expect("not found")
}

func TestNames(t *testing.T) {
	c := newCluster(t, 0, 1)
	keys := []string{"k"}
	entry := wireup.Entry{Key: []byte("k"), Value: []byte("v")}
	cancel := c.Of(1).Lookup(keys, true, c.entries)
	c.expect()
	cancel()
	c.expect("not found")

	c.Of(0).Publish(0, []wireup.Entry{entry}, c.done)
	c.Of(1).Publish(1, []wireup.Entry{entry}, c.done)
	c.Of(1).Unpublish(1, keys, c.done)
	c.Of(1).Lookup(keys, false, c.entries)
	c.Of(0).Unpublish(0, nil, c.done)
	c.expect("", "already published", "not found", "k=v", "")

	entry.Scope = wireup.FirstRead
	c.Of(0).Lookup(keys, true, c.entries)
	c.Of(0).Publish(0, []wireup.Entry{entry}, c.done)
	c.Of(1).Lookup(keys, false, c.entries)
	c.expect("", "k=v", "not found")
}

func TestARankCannotFillMemory(t *testing.T) {
	s := newCluster(t, 0).Of(0)
	value := strings.Repeat("x", 1<<20)
	for i := range 100 {
		if errors.Is(s.Put(0, fmt.Sprint(i), value), wireup.ErrLimit) {
			return
		}
	}
	t.Error("100 MiB were accepted")
}

func TestLogsAndCleanupsAreFolded(t *testing.T) {
	c := newCluster(t, 0, 0)
	for rank := range 2 {
		c.Of(rank).Log(rank, "topic", "once")
		c.Of(rank).Log(rank, "", "each")
		for _, path := range []string{"/a/b", "relative", "/a/..", ""} {
			c.Of(rank).Cleanup(path, true)
		}
	}
	want := []string{"log 0 once", "log 0 each", "cleanup /a/b true", "log 1 each"}
	if diff := cmp.Diff(want, c.Events()); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
}
