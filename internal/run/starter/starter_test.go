package starter

import (
	"maps"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/link"
)

func TestGPUsOfEachHost(t *testing.T) {
	got := gpusByHost(`JobId=7 JobName=Nodes=x GRES=gpu:9
   NumNodes=5 NumCPUs=8
   JOB_GRES=gpu:9
     Nodes=n[1-2] CPU_IDs=0-3 Mem=0 GRES=gpu:2(IDX:0-1)
     Nodes=n3 CPU_IDs=0 Mem=0 GRES=nic:4,gpu:a100:3(IDX:0,2-3),gpu:1g.5gb:1(IDX:4)
     Nodes=n4 CPU_IDs=0 Mem=0 GRES=
     Nodes=n5 CPU_IDs=0 Mem=0 GRES=gpu(CNT:1)
`)
	if want := map[string]int{"n1": 2, "n2": 2, "n3": 4, "n4": 0, "n5": 1}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSrunGetsNoCountOfTheJobs(t *testing.T) {
	got := srunEnv(strings.Fields("SLURM_GPUS=4 SLURM_GPUS_ON_NODE=2 SLURM_NTASKS_PER_GPU=1 " +
		"SLURM_TRES_BIND=gres/gpu:1 A=1"))
	if want := strings.Fields("SLURM_GPUS_ON_NODE=2 A=1 SLURM_CPU_BIND=none " +
		"SLURM_EXTERNAL_LAUNCHER=1"); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAnothersConnectionIsFound(t *testing.T) {
	for _, c := range []struct{ listen, dial string }{{"127.0.0.1", "127.0.0.1"}, {"::1", "::1"}} {
		listener, err := net.Listen("tcp", net.JoinHostPort(c.listen, "0"))
		if err != nil {
			t.Logf("no %s here: %v", c.listen, err)
			continue
		}
		defer listener.Close()
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_, local, _ := net.SplitHostPort(conn.LocalAddr().String())
		_, remote, _ := net.SplitHostPort(conn.RemoteAddr().String())
		socket := parseSocket(strings.Join([]string{c.dial, local, c.dial, remote}, " "))
		if socket.evidence() != link.Acknowledges || evidenceOf(conn.(*net.TCPConn)) != link.Acknowledges {
			t.Errorf("%v does not answer", socket)
		}
		if stranger := parseSocket("192.0.2.1 " + local + " " + c.dial + " " +
			remote); stranger.evidence() != link.Unknown {
			t.Errorf("%v is known", stranger)
		}
	}
}

func TestTheCallbackTakesAFreePortOfThoseAllowed(t *testing.T) {
	taken, err := listen(nil)
	if err != nil {
		t.Fatal(err)
	}
	port := taken.Addr().(*net.TCPAddr).Port
	only := []cmdline.PortRange{{First: port, Last: port}}
	if _, err := listen(only); err == nil || !strings.Contains(err.Error(), "oob_tcp_dynamic_ipv4_ports") {
		t.Errorf("a taken port gives %v", err)
	}
	defer taken.Close()
	next, err := listen([]cmdline.PortRange{{First: port, Last: min(port+200, 65535)}})
	if err != nil {
		t.Fatal(err)
	}
	defer next.Close()
	if got := next.Addr().(*net.TCPAddr).Port; got <= port || got > port+200 {
		t.Errorf("port %d is not of %d-%d", got, port+1, port+200)
	}
}
