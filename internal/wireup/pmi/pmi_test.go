package pmi

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/muster-mpi/muster/internal/wireup"
	"github.com/muster-mpi/muster/internal/wireup/wireuptest"
)

func connect(t *testing.T, c *wireuptest.Cluster, rank int) net.Conn {
	ours, theirs := net.Pipe()
	t.Cleanup(func() { ours.Close() })
	go Serve(theirs, c.Of(rank), rank)
	return ours
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func TestClientsOnTwoHosts(t *testing.T) {
	const size = 3
	c := wireuptest.New("", 0, 1, 0)
	values := [size][]byte{{}, bytes.Repeat([]byte{0}, maxPiece*3/4), bytes.Repeat([]byte("\xff =\n."), 2000)}
	key := strings.Repeat("a long key ", 20)
	var ranks sync.WaitGroup
	for rank := range size {
		client, err := join(connect(t, c, rank), rank, size, os.Getenv)
		if err != nil {
			t.Fatal(err)
		}
		ranks.Go(func() {
			must(t, client.Put(key, values[rank]))
			must(t, client.Fence())
			for peer, want := range values {
				if got, err := client.Get(peer, key); err != nil || !bytes.Equal(got, want) {
					t.Errorf("rank %d got %d bytes of rank %d's %d: %v", rank, len(got), peer, len(want), err)
				}
			}
			if _, err := client.Get(0, "other"); err == nil {
				t.Error("got a key that nobody put")
			}
			must(t, client.Close())
		})
	}
	ranks.Wait()
	if !slices.Contains(c.Events(), "finalized 1") {
		t.Errorf("events: %q", c.Events())
	}
}

func TestAbortPassesABlockedFence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := wireuptest.New("", 0, 0)
		client, err := join(connect(t, c, 0), 0, 2, os.Getenv)
		if err != nil {
			t.Fatal(err)
		}
		go func() { _ = client.Fence() }()
		synctest.Wait()
		must(t, client.Abort(42, "x = 1%\nbad"))
		synctest.Wait()
		if !slices.Contains(c.Events(), "aborted 0 42 x = 1%\nbad") {
			t.Errorf("events: %q", c.Events())
		}
	})
}

func TestDialNamesWhatIsWrong(t *testing.T) {
	for want, env := range map[string]map[string]string{
		"PMI_FD is":         {},
		"not below":         {"PMI_FD": "9999", "PMI_RANK": "2", "PMI_SIZE": "2"},
		"launcher's socket": {"PMI_FD": "9999", "PMI_RANK": "0", "PMI_SIZE": "2"},
	} {
		if _, err := Dial(func(name string) string { return env[name] }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", env, err, want)
		}
	}
}

func TestASilentSocketIsNoLauncher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		defer theirs.Close()
		if _, err := join(ours, 0, 2, os.Getenv); err == nil || !strings.Contains(err.Error(), "no launcher answered") {
			t.Errorf("got %v", err)
		}
	})
}

// dialogue is requests and their replies, in both versions.
var dialogue = [][2]string{
	{"cmd=init pmi_version=2 pmi_subversion=0\n", "cmd=response_to_init pmi_version=2 pmi_subversion=0 rc=0\n"},
	{"29    cmd=kvs-put;key=k;value=a;;b;", "26    cmd=kvs-put-response;rc=0;"},
	{formatFrame("kvs-fence", threadKey, "7"), formatFrame("kvs-fence-response", threadKey, "7", "rc", "0")},
	{formatFrame("kvs-get", "key", "k"), formatFrame("kvs-get-response", "found", "TRUE", "value", "a;b", "rc", "0")},
	{formatFrame("info-getnodeattr", "key", "k"), formatFrame("info-getnodeattr-response", "found", "FALSE", "rc", "0")},
	{formatFrame("spawn"), formatFrame("spawn-response", "rc", "-1", "errmsg", "not supported")},
	{formatFrame("finalize"), formatFrame("finalize-response", "rc", "0")},
	{"cmd=init pmi_version=1 pmi_subversion=1\n", "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n"},
	{"cmd=get kvsname=test@1 key=PMI_process_mapping\n", "cmd=get_result rc=0 msg=success value=(vector,(0,1,1))\n"},
	{"cmd=publish_name service=s port=p\n", "cmd=publish_result rc=0 msg=success\n"},
	{"cmd=lookup_name service=s\n", "cmd=lookup_result rc=0 msg=success port=p\n"},
	{"cmd=lookup_name service=t\n", "cmd=lookup_result rc=-1 msg=not_found\n"},
	{
		"mcmd=spawn\ntotspawns=2\nspawnssofar=1\nendcmd\nmcmd=spawn\ntotspawns=2\nspawnssofar=2\nendcmd\n",
		"cmd=spawn_result rc=-1\n",
	},
	{"cmd=novel\n", "cmd=novel_result rc=-1 msg=not_supported\n"},
}

func TestDialogue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which makes a missing reply a failure, not a hang
		conn := connect(t, wireuptest.New("", 0), 0)
		in := bufio.NewReader(conn)
		for _, step := range dialogue {
			_, err := io.WriteString(conn, step[0])
			must(t, err)
			got := make([]byte, len(step[1]))
			if _, err := io.ReadFull(in, got); err != nil || string(got) != step[1] {
				t.Fatalf("%q: got %q, %v; want %q", step[0], got, err, step[1])
			}
		}
	})
}

func serveText(text string) []string {
	c := wireuptest.New("", 0)
	Serve(struct {
		io.Reader
		io.Writer
	}{strings.NewReader(text), io.Discard}, c.Of(0), 0)
	return c.Events()
}

func TestGarbageBreaksTheJob(t *testing.T) {
	for _, text := range []string{"hello\n", strings.Repeat("x", 2*maxMessage), "cmd=init pmi_version=3\n", dialogue[0][0] + "999999"} {
		if events := serveText(text); !slices.Contains(events, "broke 0") {
			t.Errorf("%.50q: events are %q", text, events)
		}
	}
}

func TestProcessMapping(t *testing.T) {
	var irregular []int32
	for i := range int32(500) {
		irregular = append(irregular, 0, i+1)
	}
	for want, hostOf := range map[string][]int32{
		"(vector,(0,2,2))":         {0, 0, 1, 1},
		"(vector,(0,1,2),(1,1,1))": {3, 3, 1},
		"(vector,(0,3,1))":         slices.Repeat([]int32{0, 1, 2}, 500)[:1499],
		"":                         irregular,
	} {
		if got, ok := processMapping(wireup.Job{HostOf: hostOf}); got != want || ok != (want != "") {
			t.Errorf("got %q, %t; want %q", got, ok, want)
		}
	}
}

func FuzzServe(f *testing.F) {
	all := ""
	for _, step := range dialogue {
		all += step[0]
		f.Add(step[0])
		f.Add(dialogue[0][0] + step[0])
	}
	f.Add(all)
	f.Add(spawnTwo)
	f.Fuzz(func(_ *testing.T, text string) { serveText(text) })
}

func TestHostsAreNumberedAsTheyAppear(t *testing.T) {
	for rank, want := range []int{0, 0, 1, 0, 2, 1} {
		if got := nodeNumber(wireup.Job{HostOf: []int32{2, 2, 0, 2, 1, 0}}, rank); got != want {
			t.Errorf("rank %d: got %d, want %d", rank, got, want)
		}
	}
}
