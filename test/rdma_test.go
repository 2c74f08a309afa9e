package test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// TestOverRDMA leaves Open MPI no way between two ranks but a Soft RoCE adapter.
func TestOverRDMA(t *testing.T) {
	t.Parallel()
	machine := bed(t, "with-numa", "--sockets", "1", "--cores", "2", "--threads", "1")
	s := appSandbox(t, nil)
	// With its check of the sender's address, UCX times out on packets that Soft RoCE loops back, under any launcher.
	s.env = append(s.env, "UCX_TLS=rc_verbs,ud_verbs,self", "UCX_NET_DEVICES=rxe0:1", "UCX_IB_GID_INDEX=1", "UCX_UD_VERBS_ETH_DGID_CHECK=n",
		"OMPI_MCA_pml=ucx", "OMPI_MCA_osc=ucx", "OMPI_MCA_btl=self", "OMPI_MCA_pml_ucx_tls=any", "OMPI_MCA_pml_ucx_devices=any", "UCX_LOG_FILE=stderr")
	s.run(`set -e; ulimit -l unlimited
		modprobe rdma_rxe; ip link add d0 up type dummy; ip address add 10.9.0.1/24 dev d0; rdma link add rxe0 type rxe netdev d0
		mpirun -n 2 `+debianMPI.compile(s, "hello")+`
		[ $(cat /sys/class/infiniband/rxe0/ports/1/hw_counters/rcvd_pkts) -gt 0 ] && echo carried`, machine...).
		exits(0).prints(append(helloLines(2), "carried")...)
}

// TestOurLibraryOverRDMA has all in one boot. It names no fabric, so the adapter is found as on a cluster. Each step
// prints the packets that the adapter has received meanwhile, which are about 1,000 for a MiB.
func TestOurLibraryOverRDMA(t *testing.T) {
	t.Parallel()
	machine := bed(t, "with-roce")
	const melt = "/usr/share/lammps/examples/melt/in.melt"
	needCommand(t, "lmp", "lammps")
	const ranks = "-H node1:2,node2,node3 "
	steps := []struct {
		name, script string
		whole        bool // it is left out of a sample
		packets      int  // at least; or none, if that is 0
		shows        string
	}{
		{"Go", "run --display-comm " + ranks + "fabric-go exchange reuse signals", false, 25_000,
			`node1 +0-1 +shm +libfabric verbs;ofi_rxm on rxe0\n(.* libfabric verbs;ofi_rxm on rxe0\n){2}ok`},
		{"C", "run -H node1,node2 ./fabric-c signals kept remap stopped", false, 32_000, `^ok`},
		{"LAMMPS", "run --libmpi muster " + ranks + "lmp -log none -in melt", false, 1000, `(?s)ENERGIES.*Loop time .* on 4 procs`},
		{"little locked memory", "limited 64 run -H node1,node2 fabric-go exchange", false, 0,
			"^mpi: node1 cannot use its fabric.*`ulimit -l` allows only 64 KiB.*limits.conf.*\nok\n$"},
		{"no library", "MUSTER_LIBFABRIC=/nowhere run -H node1,node2 fabric-go exchange", true, 0,
			`^mpi: node1 cannot use its fabric.*install libfabric.*\nok\n$`},
		{"no tag", "run -H node1,node2 faults sum", true, 0, `^mpi: node1 cannot use its fabric.*-tags fabric.*\nsums 2 2\n$`},
		{"off", "run --fabric off -H node1,node2 fabric-go exchange", true, 0, `^ok\n$`},
		{"cgo, and sleeping", "run -H node1,node2 fabric-cgo reuse signals sleep", true, 16_000, `^ok\n$`},
		{"a bound on pinning", "limited 131072 run -H node1,node2 ./fabric-c unpinned", true, 88_000, `^ok\n$`},
		{"eight ranks", "run -H 'node[1-8]' --mca mpi_yield_when_idle 1 ./fabric-c exchange", true, 56_000, `^ok\n$`},
		{"a killed rank", "run -H node1,node2 ./fabric-c endless & until [ -s last.pid ]; do sleep 0.2; done; " +
			"kill -KILL $(cat last.pid); wait $!; [ $? = 137 ]", true, 2000, `muster: rank 1 on node2 .*SIGKILL`},
		{"info", "muster info -H node1,node2", true, 500, `(?s)RDMA devices +rxe0 \(Ethernet.*ok +fabric between hosts .*verbs;ofi_rxm on rxe0`},
		{"a port that is down", "ip link set d0 down; run --fabric verbs -H node1,node2 fabric-go; " +
			"[ $? = 1 ]; status=$?; ip link set d0 up; exit $status", false, 0, `^.*cannot use the fabric verbs on node1: no port is up.*check the cable.*\nmuster: .*\n$`},
	}
	for i, l := range libfabrics() {
		if i > 0 && !*wholeFabric {
			break
		}
		t.Run(l.name, func(t *testing.T) {
			s := fabricSandbox(t, l)
			newFaultsSandbox(t)
			s.env = append(s.env, "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1")
			// A small box and a few steps, since the machine is emulated.
			reference := s.run(`sed -E 's/(block) .*/\1 0 6 0 6 0 6/; s/^run.*/run 20/' ` + melt + ` >melt &&
				mpirun --libmpi muster -n 4 lmp -log none -in melt`).succeeds().stdout
			energies := regexp.MustCompile(`(?m)^ +20( +-?[\d.]+){5} *$`).FindString(reference)
			if energies == "" {
				t.Fatalf("no energies in\n%s", reference)
			}
			script := `run() { mpirun --host-timeout 0 --bind-to none --mca fabric_connect_timeout 200 "$@"; }
				limited() { ulimit -l $1; shift; setpriv --bounding-set -ipc_lock bash -c '"$@"' - "$@"; } # or root is not held to it
				export -f run
				packets() { cat /sys/class/infiniband/rxe0/ports/1/hw_counters/rcvd_pkts; }
				echo 0 >/sys/class/infiniband/rxe0/ports/1/hw_counters/lifespan` + "\n"
			for _, step := range steps {
				if *wholeFabric || !step.whole {
					script += fmt.Sprintf("before=$(packets) SECONDS=0; echo '== %s'; (%s) 2>&1 </dev/null; echo \"-- $? $(($(packets) - before)) $SECONDS\"\n", step.name, step.script)
				}
			}
			r := s.run(script, machine...).exits(0) // the bed may say what it installs
			for _, step := range steps {
				if step.whole && !*wholeFabric {
					continue
				}
				found := regexp.MustCompile(`(?ms)^== ` + step.name + `\n(.*?)^-- (\d+) (\d+) (\d+)$`).FindStringSubmatch(r.stdout)
				if found == nil {
					t.Fatalf("%s did not end:\n%s", step.name, r.stdout)
				}
				packets, _ := strconv.Atoi(found[3])
				t.Logf("%s: %d packets, %s s", step.name, packets, found[4])
				if want := strings.Replace(step.shows, "ENERGIES", regexp.QuoteMeta(energies), 1); found[2] != "0" ||
					packets < step.packets || step.packets == 0 && packets > 0 || !regexp.MustCompile(want).MatchString(found[1]) {
					t.Errorf("%s: want %q and %d packets; got status %s, %d packets and\n%s", step.name, want, step.packets, found[2], packets, found[1])
				}
			}
		})
	}
}
