package core

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/inproc"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup"
)

func rankConfig(j *inproc.Job, rank int) comm.Config {
	getenv := func(name string) string { return map[string]string{"MUSTER_OVERSUBSCRIBED": "1"}[name] }
	return comm.Config{Getenv: getenv, Client: j.Client(rank), Host: fmt.Sprint(rank / 2)}
}

// loner returns a job of one rank, which the caller must finalize.
func loner() *Instance { return must(Init(rankConfig(inproc.NewJob(1), 0))) }

// family runs parent on n ranks, and child on those that they spawn.
func family(n int, parent, child func(*Instance)) {
	var ranks sync.WaitGroup
	start := func(j *inproc.Job, n int, f func(*Instance)) {
		for rank := range n {
			ranks.Go(func() {
				i := must(Init(rankConfig(j, rank)))
				f(i)
				succeed(i.Finalize())
			})
		}
	}
	j := inproc.NewJob(n)
	j.Start = func(j *inproc.Job, commands []Command) error {
		if commands[0].Args[0] == "missing" {
			return wireup.ErrRefused
		}
		start(j, j.Client(0).Size(), child)
		return nil
	}
	start(j, n, parent)
	ranks.Wait()
}

func command(name string, ranks int) Command { return Command{Args: []string{name}, Ranks: ranks} }

func fails(t *testing.T, err error, class errclass.Class, text string) {
	if t.Helper(); err == nil || errclass.Of(err) != class || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v with %v, want %q with %v", err, errclass.Of(err), text, class)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// pair connects two jobs of one rank.
func pair(server, client *Instance) (ours, theirs *Comm) {
	port := must(server.OpenPort())
	var accepted sync.WaitGroup
	accepted.Go(func() { ours = must(server.World.Accept(port, 0)) })
	theirs = must(client.World.Connect(port, 0, 0))
	accepted.Wait()
	succeed(server.ClosePort(port))
	return ours, theirs
}

func TestSpawn(t *testing.T) {
	family(2, func(i *Instance) {
		fails(t, errorOf(i.World.Spawn([]Command{command("missing", 1)}, nil, 1)), errclass.Spawn, `start "missing"`)
		fails(t, errorOf(i.World.Spawn([]Command{command("a", -1)}, nil, 0)), errclass.Arg, "-1 ranks")
		if i.World.Rank() == 0 {
			succeed(i.Publish("a service", "its port"))
		}
		children := must(i.World.Spawn([]Command{command("a", 1), command("b", 2)}, nil, 0))
		useInter(t, must(children.Dup()), true)
		succeed(children.Disconnect())
	}, func(i *Instance) {
		program, _ := i.Program()
		want(t, "program", []int{program}, min(i.World.Rank(), 1))
		want(t, "port", []string{must(i.Lookup("a service"))}, "its port")
		useInter(t, must(i.Parent.Dup()), false) // and Finalize stands in for Disconnect
	})
}

func TestAloneThereIsNoSpawnButThereAreNames(t *testing.T) {
	i := loner()
	fails(t, errorOf(i.World.Spawn([]Command{command("a", 1)}, nil, 0)), errclass.Spawn, "muster run -n 1")
	succeed(i.Publish("s", "p"))
	fails(t, i.Publish("s", "q"), errclass.Service, "published already")
	fails(t, i.Unpublish("s", "q"), errclass.Service, "has not published")
	succeed(i.Unpublish("s", "p"))
	fails(t, errorOf(i.Lookup("s")), errclass.Name, `"s"`)
	succeed(i.Finalize())
}

func TestConnectFailsWhereNobodyAccepts(t *testing.T) {
	server := loner()
	closed, open := must(server.OpenPort()), must(server.OpenPort())
	succeed(server.ClosePort(closed))
	fails(t, server.ClosePort(closed), errclass.Port, "no open port")
	fails(t, errorOf(server.World.Accept(closed, 0)), errclass.Port, "no open port")
	fails(t, errorOf(server.World.Connect(closed, 0, 0)), errclass.Port, "has been closed")
	job(2, func(world *Comm) {
		fails(t, errorOf(world.Connect(closed, 0, 1)), errclass.Port, "has been closed")
		fails(t, errorOf(world.Connect(open[:len(open)-4], 0, 1)), errclass.Port, "not the whole name")
		fails(t, errorOf(world.Connect(open, time.Millisecond, 1)), errclass.Port, "nobody accepted")
	})

	// Neither a caller that has gone nor one that has given up keeps the next from being served.
	client := loner()
	fails(t, errorOf(client.World.Connect(open, time.Millisecond, 0)), errclass.Port, "nobody accepted")
	var served sync.WaitGroup
	served.Go(func() { succeed(errors.Join(must(server.World.Accept(open, 0)).Disconnect(), server.Finalize())) })
	succeed(must(client.World.Connect(open, 0, 0)).Disconnect())
	served.Wait()
	fails(t, errorOf(client.World.Connect(open, 0, 0)), errclass.Port, "is gone")
	succeed(client.Finalize())
}

func TestAPortsNameFitsWhateverTheInterfaces(t *testing.T) {
	d := door{Context: 24, Contact: comm.Contact{TCP: make([]byte, 48)}}
	for _, ip := range []string{"10.0.0.1", "fd00::1"} {
		for b := netip.MustParseAddr(ip).AsSlice(); len(d.Contact.TCP) < 100*len(b)/4; {
			d.Contact.TCP = slices.Concat(d.Contact.TCP, []byte{byte(len(b))}, b, make([]byte, 4))
		}
	}
	got := must(parsePort(d.name()))
	n := len(got.Contact.TCP)
	if len(d.name()) > MaxPortName || n < 150 || !slices.Equal(got.Contact.TCP, d.Contact.TCP[:n]) {
		t.Errorf("%s leads to %+v", d.name(), got)
	}
}

func FuzzPortName(f *testing.F) {
	f.Add(door{Context: 8, Contact: comm.Contact{TCP: make([]byte, 48)}}.name())
	f.Add("host:27")
	f.Fuzz(func(t *testing.T, name string) {
		if _, err := parsePort(name); err != nil && errclass.Of(err) != errclass.Port {
			t.Error(err)
		}
	})
}

// Both ends dial at once, hang up at once, and send as their last act.
func TestDisconnectClosesTheConnectionEachTime(t *testing.T) {
	a, b := loner(), loner()
	files := func() int { return len(must(os.ReadDir("/dev/fd"))) }
	before, long := 0, make([]int64, 50_000)
	for round := range int64(50) {
		ours, theirs := pair(a, b)
		got := make([]int64, len(long))
		var other sync.WaitGroup
		other.Go(func() {
			succeed(b.Engine.Free(theirs.Irecv(words(got), 0, 0)))
			succeed(theirs.Disconnect())
		})
		long[0] = round
		succeed(a.Engine.Free(ours.Isend(words(long[:1+round%2*49_999]), 0, 0, false)))
		succeed(ours.Disconnect())
		other.Wait()
		want(t, "the last message", got[:1], round)
		if round == 0 {
			before = files()
		}
	}
	if after := files(); after > before+2 { // a goroutine of the handshake may have yet to close its own
		t.Errorf("%d files were open, and now %d are", before, after)
	}
	succeed(errors.Join(a.Finalize(), b.Finalize()))
}

func TestOnlyAConnectedJobsFailureSpreads(t *testing.T) {
	server, parted, tied := loner(), loner(), loner()
	crash := errors.New("a crash")
	ours, _ := pair(server, parted)
	succeed(ours.Disconnect())
	_ = parted.Engine.Close(crash)
	ours, _ = pair(server, tied)
	_ = tied.Engine.Close(crash)
	fails(t, errorOf(ours.Recv(words(nil), Any, Any)), errclass.ProcAborted, "rank 0 of another job")
	fails(t, server.Finalize(), errclass.ProcAborted, "broke")
}

func TestFinalizeDeliversAFreedSendToAnotherJob(t *testing.T) {
	a, b := loner(), loner()
	ours, theirs := pair(a, b)
	sent, got := slices.Repeat([]int64{7}, 1<<20), make([]int64, 1<<20)
	succeed(a.Engine.Free(ours.Isend(words(sent), 0, 0, false)))
	succeed(a.Engine.Free(ours.Isend(words(sent), 0, 1, false))) // nobody receives this one
	var left sync.WaitGroup
	left.Go(func() { succeed(a.Finalize()) })
	must(theirs.Recv(words(got), 0, 0))
	want(t, "the end", got[len(got)-1:], 7)
	succeed(b.Finalize())
	left.Wait()
}

func TestJoin(t *testing.T) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	dialed := must(net.Dial("tcp", l.Addr().String()))
	var both sync.WaitGroup
	for end, stream := range []net.Conn{dialed, must(l.Accept())} {
		both.Go(func() {
			defer stream.Close()
			i, got := loner(), make([]int64, 1)
			c := must(i.World.Join(stream))
			must(c.Sendrecv(words(got), 0, 0, words([]int64{int64(end)}), 0, 0))
			want(t, "message", got, int64(1-end))
			after := []byte{'!'}
			must(stream.Write(after))
			want(t, "what follows in the stream", after[:must(stream.Read(after))], '!')
			succeed(errors.Join(c.Disconnect(), i.Finalize()))
		})
	}
	both.Wait()
}

func TestCommunicatorsFromGroups(t *testing.T) {
	job(5, func(world *Comm) {
		i, g, rank := world.Instance, world.Group(), world.Rank()
		halves := []*Group{must(g.Include([]int{4, 2, 0})), must(g.Include([]int{1, 3}))}
		own := halves[rank%2]
		var threads sync.WaitGroup
		for n, g := range []*Group{own, own, g, i.Alone()} { // at once, and some with one tag
			threads.Go(func() {
				c, sum := must(i.FromGroup(g, fmt.Sprint(n%2))), []int64{int64(n)}
				succeed(c.Collective(call(comm.Allreduce, words(sum), words(sum)), 0))
				want(t, "sum and rank", []int{int(sum[0]), c.Rank()}, n*g.Size(), g.Rank())
			})
		}
		threads.Wait()
		fails(t, errorOf(i.FromGroup(halves[1-rank%2], "")), errclass.Group, "not in the group")
		fails(t, errorOf(i.IntercommFromGroups(own, 0, g, 0, "")), errclass.Group, "in common")
		useInter(t, must(i.IntercommFromGroups(own, 1, halves[1-rank%2], 1, "t")), rank%2 == 0)
	})
}

func TestAGroupOutlivesItsConnection(t *testing.T) {
	again := func(i *Instance, c *Comm, first bool) {
		remote := c.Peers()
		succeed(c.Disconnect())
		useInter(t, must(i.IntercommFromGroups(i.World.Group(), 0, remote, 0, "again")), first)
	}
	family(2, func(i *Instance) { again(i, must(i.World.Spawn([]Command{command("a", 3)}, nil, 0)), true) },
		func(i *Instance) { again(i, i.Parent, false) })
}

func TestOneRanksSessionKeepsAllInTheJob(t *testing.T) {
	j := inproc.NewJob(2)
	var ranks sync.WaitGroup
	for rank := range 2 {
		ranks.Go(func() {
			var k Keeper
			i := must(k.Open(rankConfig(j, rank), false))
			if rank == 0 {
				must(k.Open(comm.Config{}, true))
				k.CloseSession()
			}
			if must(k.CloseWorld()) || must(k.Open(comm.Config{}, true)) != i {
				t.Error("the rank has left its job")
			}
			succeed(k.Exit()) // with a session open, that is a failure, which waits for nobody
			succeed(must(i.FromGroup(i.World.Group(), "later")).Barrier())
			k.CloseSession()
			succeed(k.Exit())
			fails(t, i.Engine.Err(), errclass.Finalized, "has left")
		})
	}
	ranks.Wait()
}
