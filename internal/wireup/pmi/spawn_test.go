package pmi

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/wireup/wireuptest"
)

const spawnTwo = `mcmd=spawn
nprocs=2
execname=a
totspawns=2
spawnssofar=1
arg1=x y=z
argcnt=1
preput_num=1
preput_key_0=port
preput_val_0=tag#0$
endcmd
mcmd=spawn
nprocs=1
execname=b
totspawns=2
spawnssofar=2
info_num=2
info_key_0=wdir
info_val_0=/w
info_key_1=host
info_val_1=n0
endcmd
`

func TestSpawn(t *testing.T) {
	c := wireuptest.New("", 0)
	conn := connect(t, c, 0)
	in := bufio.NewReader(conn)
	for _, step := range [][2]string{{spawnTwo, "rc=0"}, {"mcmd=spawn\nnprocs=1\nexecname=missing\nendcmd\n", "rc=-1"}} {
		_, err := io.WriteString(conn, step[0])
		must(t, err)
		if got, err := readLine(in); got != "cmd=spawn_result "+step[1] {
			t.Fatalf("got %q, %v; want %s", got, err, step[1])
		}
	}
	if want := `rank 0 spawns 2 of ["a" "x y=z"] with [] in "" on ""; rank 0 spawns 1 of ["b"] with [] in "/w" on "n0"`; !strings.Contains(strings.Join(c.Events(), "; "), want) {
		t.Errorf("no %q in %q", want, c.Events())
	}
	child := c.Job("test@2").Of(0)
	if port, _ := child.Value("port"); port != "tag#0$" || !slices.Contains(Env(child, 0, 3), "PMI_SPAWNED=1") {
		t.Errorf("the child has port %q and %q", port, Env(child, 0, 3))
	}
}

func TestASpawnRequestIsBounded(t *testing.T) {
	endless := strings.Repeat("mcmd=spawn\ntotspawns=2\nendcmd\n", maxSpawnLines)
	if events := serveText(endless); !slices.Contains(events, "broke 0") {
		t.Errorf("events are %q", events)
	}
}
