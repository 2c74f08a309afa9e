package wireup_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/wireup"
)

// add returns another job of the launch, whose answers are its own.
func (c *cluster) add(hostOf ...int32) *cluster {
	other := &cluster{Cluster: c.Add(hostOf...), t: c.t}
	other.Carry = c.Carry
	return other
}

func TestJobsMeetOnlyWhenNamed(t *testing.T) {
	a := newCluster(t, 0, 1)
	b := a.add(1, 2)
	a.fence(wireup.Fence{}, 0)
	b.fence(wireup.Fence{}, 0, 1)
	a.expect()
	b.expect(passed, passed)

	a.fence(wireup.Fence{Parties: []wireup.Party{{Job: "test@1", Members: []int{1}}, {Job: "test@2"}}}, 1)
	both := wireup.Fence{Parties: []wireup.Party{{Job: "test@2"}, {Job: "test@1", Members: []int{1, 1}}}}
	b.fence(both, 0)
	a.expect()
	b.fence(both, 1)
	a.expect(passed)
	b.expect(passed, passed)
}

func TestAFenceWithStrangersFails(t *testing.T) {
	a := newCluster(t, 0)
	a.add(0)
	for _, parties := range [][]wireup.Party{
		{{Job: "test@1"}, {Job: "test@3"}},
		{{Job: "test@1"}, {Job: "\xff"}},
		{{Job: "test@1"}, {Job: "test@2", Members: []int{1}}},
		{{Job: "test@2"}},
	} {
		a.fence(wireup.Fence{Parties: parties}, 0)
		a.expect("0 " + wireup.ErrMembers.Error())
	}
}

func TestGetFromAnotherJob(t *testing.T) {
	a := newCluster(t, 0, 1)
	b := a.add(1)
	b.commit(0, wireup.SameHost, "shm", "near")
	b.commit(0, wireup.OtherHosts, "tcp", "far")
	a.Of(0).Get(wireup.Query{Job: "test@2"}, a.entries)
	a.Of(1).Get(wireup.Query{Job: "test@2"}, a.entries)
	a.expect("tcp=far", "shm=near")
	for _, q := range []wireup.Query{{Job: "test@2", Rank: 1}, {Job: "test@3"}, {Job: "\xff"}} {
		a.Of(0).Get(q, a.entries)
		a.expect("not found")
	}
}

func TestAnotherJobIsDescribedWithItsBindingsOnThisHost(t *testing.T) {
	a := newCluster(t, 0, 1, 2)
	a.add(0, 1, 1)
	describe := func(rank int, name string) {
		a.Of(rank).Describe(name, func(d wireup.Description, err error) {
			a.answers = append(a.answers, fmt.Sprint(d.Job.HostOf, d.Bindings, err))
		})
	}
	describe(1, "test@2")
	describe(2, "test@2")
	describe(0, "test@3")
	a.expect("[0 1 1] map[1:{1 HT1} 2:{2 HT2}] <nil>", "[0 1 1] map[] <nil>", "[] map[] not found")
}

func TestNamesSpanJobs(t *testing.T) {
	a := newCluster(t, 0)
	b := a.add(0)
	b.Of(0).Lookup([]string{"k"}, true, b.entries)
	a.Of(0).Publish(0, []wireup.Entry{{Key: []byte("k"), Value: []byte("v")}}, a.done)
	b.Of(0).Unpublish(0, []string{"k"}, b.done)
	a.expect("")
	b.expect("k=v", "not found")
}

func TestSpawnIsChecked(t *testing.T) {
	c := newCluster(t, 0)
	for _, programs := range [][]wireup.SpawnProgram{
		nil,
		{{Ranks: 1}},
		{{Args: []string{"a"}}},
		{{Args: []string{"a", strings.Repeat("x", wireup.MaxSpawnBytes)}, Ranks: 1}},
	} {
		c.Of(0).Spawn(0, programs, nil, func(_ string, err error) { c.done(err) })
	}
	bad := wireup.ErrSpawn.Error()
	c.expect(bad, bad, bad, wireup.ErrLimit.Error())
}
