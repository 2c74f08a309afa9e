package test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// These tests use libfabric's provider for TCP, which needs no adapter. rdma_test.go has those that do.

var wholeFabric = flag.Bool("fabric", false, "run each program over each libfabric, and not a sample; see `make fabric`")

const (
	overRxM    = "--fabric 'tcp;ofi_rxm' "
	preferRxM  = "--mca opal_common_ofi_provider_include 'tcp;ofi_rxm' "
	threeHosts = "-H node1:2,node2:1,node3:1 --bind-to none "
	oneOnEach  = "-H node1,node2,node3 --bind-to none "
)

// libfabric is one of the two that .ci/install fetches.
type libfabric struct{ name, path string }

func libfabrics() []libfabric {
	debian, _ := filepath.Glob("/usr/lib/*/libfabric.so.1")
	return []libfabric{
		{"Debian", append(debian, "libfabric.so.1")[0]},
		{"conda-forge", filepath.Join(os.Getenv("MUSTER_PEERS"), "mpich5/lib/libfabric.so.1")},
	}
}

func (l libfabric) use(s *sandbox) {
	s.Helper()
	_, err := os.Stat(l.path)
	if err != nil && l.name != "Debian" {
		s.Skip("needs conda-forge's mpich5 under $MUSTER_PEERS; see .ci/install")
	}
	need(s.T, err == nil, "Debian's libfabric1")
	s.env = append(s.env, "MUSTER_LIBFABRIC="+l.path)
}

// buildForFabric adds Go programs with the tag to those that the tests can run. One calls libfabric by cgo, and two by purego.
var buildForFabric = sync.OnceValue(func() error {
	for _, b := range []struct{ name, source, cgo string }{
		{"fabric-cgo", "library/fabric", "1"}, {"fabric-go", "library/fabric", "0"}, {"fabric-hang", "hang", "0"},
	} {
		build := exec.Command("go", "build", "-tags", "fabric", "-o", filepath.Join(binDir, b.name), "./testdata/"+b.source)
		build.Env = append(os.Environ(), "CGO_ENABLED="+b.cgo)
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
	}
	return nil
})

// fabricSandbox has those, and testdata/mpi/fabric.c as ./fabric-c.
func fabricSandbox(t *testing.T, l libfabric) *sandbox {
	s := librarySandbox(t)
	l.use(s)
	if err := buildForFabric(); err != nil {
		t.Fatal(err)
	}
	s.env = append(s.env, "OMPI_MCA_mpi_yield_when_idle=1") // the hosts of a bed share CPUs without knowing it
	s.run(`muster cc -o fabric-c "$ROOT/test/testdata/mpi/fabric.c"`).succeeds()
	return s
}

// TestCInterfaceOverLibfabric is TestCInterface with the ranks dealt to three hosts. A sample takes the libraries in turn.
func TestCInterfaceOverLibfabric(t *testing.T) {
	hosts := bed(t, "with-hosts", "3")
	paths, _ := filepath.Glob("testdata/mpi/*.c")
	turn := 0
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		most := regexp.MustCompile(`Ranks: [\d ]*?(\d+)\.`).FindSubmatch(source)
		if most == nil {
			continue
		}
		ranks, _ := strconv.Atoi(string(most[1]))
		if filepath.Base(path) == "quick.c" {
			ranks = 3 // it wants all ranks to fail in a mismatch, which goes no further than a host with a shared area
		}
		turn++
		for i, l := range libfabrics() {
			if !*wholeFabric && i != turn%2 {
				continue
			}
			t.Run(filepath.Base(path)+"/"+l.name, func(t *testing.T) {
				s := onOurLibrary(t, cInterfaces[0])
				l.use(s)
				s.run(`./cc -o program "$PROGRAMS/` + filepath.Base(path) + `"`).succeeds()
				s.run(fmt.Sprintf("mpirun %s -H 'node[1-%d]' -n %d --map-by node --bind-to none --mca mpi_yield_when_idle 1 "+
					"--abort-on-deadlock ./program", overRxM, min(ranks, 3), ranks), hosts...).succeeds().prints("ok")
				s.leavesNothing()
			})
		}
	}
}

func TestProgramsOverLibfabric(t *testing.T) {
	hosts := bed(t, "with-hosts", "--decoy", "3")
	needCommand(t, "hpcc", "hpcc")
	for _, l := range libfabrics() {
		t.Run(l.name, func(t *testing.T) {
			s := fabricSandbox(t, l)
			run := "mpirun " + overRxM + threeHosts
			s.run(run+"--display-comm fabric-go exchange reuse signals sleep", hosts...).succeeds().prints(
				"Transports at MPI_Init:",
				"  host   ranks  within the host  to other hosts",
				"  node1  0-1    shm              libfabric tcp;ofi_rxm on eth0",
				"  node2  2      -                libfabric tcp;ofi_rxm on eth0",
				"  node3  3      -                libfabric tcp;ofi_rxm on eth0", "ok")
			s.run("mpirun "+overRxM+oneOnEach+"./fabric-c signals lazy exchange remap computing && "+
				run+"fabric-cgo signals exchange", hosts...).succeeds().prints("ok", "ok")

			s.write("hpccinf.txt", hpccInput)
			s.run("OPENBLAS_NUM_THREADS=1 "+run+"--libmpi muster --display-comm hpcc", hosts...).succeeds().
				shows("node3 .* libfabric tcp;ofi_rxm")
			s.hpccPassed()
			s.leavesNothing()
		})
	}
}

func TestChoosingAFabric(t *testing.T) {
	hosts := bed(t, "with-hosts", "3")
	s := fabricSandbox(t, libfabrics()[1])
	const show = "mpirun --display-comm " + oneOnEach
	const tcp, fabric = `node3 +2 +- +tcp$`, `node3 +2 +- +libfabric tcp;ofi_rxm on eth0$`
	s.write("params", "mtl = ^ofi\nbtl = ^uct,openib,ofi\npml = ^ucx\nosc = ^ucx,pt2pt\n") // as Debian's
	s.env = append(s.env, "OMPI_MCA_mca_base_param_files="+s.dir+"/params")
	for flags, want := range map[string]string{
		"":                                tcp,
		"-x 'MUSTER_FABRIC=TCP;ofi_rxm' ": fabric,
		preferRxM:                         fabric,
		preferRxM + "--tune params ":      tcp, // which is the user's own word
		preferRxM + "--fabric off ":       tcp,
		preferRxM + "--mca btl tcp,self ": tcp,
	} {
		s.run(show+flags+"./fabric-c exchange", hosts...).succeeds().shows(want)
	}
	s.run(show+"-x LD_DEBUG=files ./fabric-c exchange 2>&1 | grep -o -e libfabric -e libmuster.so | sort -u", hosts...).prints("libmuster.so")

	// muster run adds the tag where it helps, and keeps the user's own.
	const source = ` "$ROOT/test/testdata/library/fabric" exchange`
	s.write("go", fmt.Sprintf("#!/bin/sh\n[ $1 = build ] && echo \"$@\" | grep -o -e '-tags[^ ]*' >>%q/tags\nPATH=${PATH#*:} exec go \"$@\"\n", s.dir))
	s.run("PATH=$PWD:$PATH; "+show+source+" && GOFLAGS=\"$(go env GOFLAGS) -tags=own\" "+show+overRxM+source+" && cat tags", hosts...).
		succeeds().shows(tcp).shows(fabric).shows(`^ok\n-tags=fabric,own\n\z`)

	s.write("odd", "#!/bin/sh\n[ $(hostname) = node3 ] && export \"$1\"\nshift; exec \"$@\"\n")
	for change, message := range map[string]string{
		"MUSTER_FABRIC=off":         "node1 has tcp;ofi_rxm, and node3 has no fabric, so they use TCP",
		"MUSTER_LIBFABRIC=/nowhere": "node3 cannot use its fabric, so its ranks reach other hosts by TCP.*/nowhere.*install libfabric",
	} {
		s.run(show+preferRxM+"./odd "+change+" ./fabric-c exchange", hosts...).exits(0).says(`^mpi: ` + message + `.*\n$`).
			shows(tcp).shows(`node1 .* libfabric tcp;ofi_rxm on eth0, or else tcp$`).shows("^ok$")
	}
	s.run("mpirun "+overRxM+oneOnEach+"./odd MUSTER_FABRIC=off fabric-go exchange", hosts...).exits(1).prints().
		says("cannot use the fabric tcp;ofi_rxm on node1: node3 has no fabric")
	s.leavesNothing()
}

// TestANamedFabricIsUsedOrTheJobFails needs no other host: the mistake shows on one too.
func TestANamedFabricIsUsedOrTheJobFails(t *testing.T) {
	s := fabricSandbox(t, libfabrics()[0])
	for _, way := range []string{"mpirun -n 3 ", "mpirun -n 3 --mca btl self,ofi "} {
		for args, cause := range map[string]string{
			"--fabric nonesuch fabric-go":                         "nonesuch on .*has no endpoint of nonesuch; choose one of the providers that `muster info` lists",
			overRxM + "-x MUSTER_LIBFABRIC=/nowhere ./fabric-c":   "/nowhere.*; install libfabric",
			overRxM + "-x MUSTER_LIBFABRIC=libm.so.6 fabric-go":   "libm.so.6 is not libfabric",
			overRxM + "--mca fabric_connect_timeout 5m fabric-go": `fabric_connect_timeout is "5m"; give whole seconds`,
			overRxM + "heat": "go build -tags fabric",
		} {
			r := s.run(way + args).prints().says("cannot use the fabric .*" + cause)
			if r.status == 0 || strings.Count(r.stderr, "cannot use") != 1 {
				r.fail("want a failure, and one message")
			}
		}
	}
	s.run("mpirun --fabric 'verbs,tcp' true").exits(2).saysOnly("give auto, off, or one of the providers")
	s.leavesNothing()
}

func TestAProviderForOneHostIsRefusedAcrossHosts(t *testing.T) {
	hosts := bed(t, "with-hosts", "3")
	for _, l := range libfabrics() {
		t.Run(l.name, func(t *testing.T) {
			s := fabricSandbox(t, l)
			const cause = "shm reaches only the processes of one host; choose another of the providers that `muster info` lists"
			r := s.run("mpirun --fabric shm "+oneOnEach+"fabric-go exchange", hosts...).exits(1).prints().
				says("cannot use the fabric shm on node1: " + cause)
			if strings.Count(r.stderr, "cannot use") != 1 {
				r.fail("want one message")
			}
			prefer := "mpirun --display-comm " + oneOnEach + "--mca opal_common_ofi_provider_include "
			s.run(prefer+"shm fabric-go exchange", hosts...).exits(0).shows(`node3 +2 +- +tcp$`).
				says("^mpi: node1 cannot use its fabric.*" + cause + ".*\n$")
			s.run(prefer+"'shm,tcp;ofi_rxm' fabric-go exchange", hosts...).succeeds().shows(`node3 .* libfabric tcp;ofi_rxm`)
			s.run("mpirun --fabric shm -n 2 --bind-to none fabric-go exchange", hosts...).succeeds().prints("ok")
		})
	}
}

func TestFaultsOverLibfabric(t *testing.T) {
	t.Parallel()
	hosts := bed(t, "with-hosts", "3")
	const job = "mpirun --host-timeout 4 " + overRxM + oneOnEach + "./fabric-c endless & until [ -s last.pid ]; do sleep 0.05; done; "
	const shaped = "for host in node1 node2; do testbed on $host tc qdisc add dev eth0 root tbf rate 8mbit burst 32k latency 100ms; done; "
	const two = "mpirun --abort-on-deadlock -H node1,node2 --bind-to none " + overRxM
	// Only libfabric's own ports are cut off, in both directions.
	const deaf = "for host in node1 node3; do testbed on $host ip rule add ipproto tcp dport 7000-7099 blackhole; done; " +
		"export FI_TCP_PORT_LOW_RANGE=7000 FI_TCP_PORT_HIGH_RANGE=7099; " +
		"mpirun --mca fabric_connect_timeout 3 -H node1,node3 --bind-to none "
	for turn, c := range []struct {
		name, script string
		status       int
		says         string
	}{
		{"a killed rank", job + "testbed on node3 kill -KILL $(cat last.pid); wait $!", 137, `muster: rank 2 on node3 .*SIGKILL`},
		{"a crashed host", job + "testbed crash node3; wait $!", 125, "muster: lost node3: no answer"},
		{"a deadlock", two + "fabric-hang cycle", 124, "cycle: 0 -> 1 -> 0"},
		{"a slow read is none", shaped + two + "fabric-go slow", 0, "^$"},
		{"a fabric that leads nowhere", deaf + preferRxM + "fabric-go exchange", 0, `^mpi: rank . on node. got no answer from rank . on node. over the fabric, so they use TCP.*\n$`},
		{"the same, if it is named", deaf + overRxM + "fabric-go exchange", 1, `rank . on node.: no answer over tcp;ofi_rxm`},
	} {
		for i, l := range libfabrics() {
			if *wholeFabric || i == turn%2 {
				t.Run(c.name+"/"+l.name, func(t *testing.T) {
					t.Parallel()
					fabricSandbox(t, l).run(c.script, hosts...).exits(c.status).says(c.says)
				})
			}
		}
	}
}

func TestInfoTriesTheFabric(t *testing.T) {
	s := fabricSandbox(t, libfabrics()[0])
	s.run("ulimit -Sl 64; muster info").succeeds().shows(`locked memory +64 KiB`).shows(`ok +libfabric +\d+\.\d+, with .*tcp;ofi_rxm \(`)
	s.run("MUSTER_FABRIC=nonesuch muster info").shows(`NO +fabric .*no endpoint of nonesuch\n +-> `)
	hosts := bed(t, "with-hosts", "3")
	s.run("MUSTER_FABRIC='tcp;ofi_rxm' muster info -H node2,node3", hosts...).succeeds().
		shows(`ok +fabric between hosts +each has read 256 KiB from every other, over tcp;ofi_rxm on eth0$`)
	s.run("MUSTER_FABRIC=nonesuch muster info -H node2,node3", hosts...).exits(1).
		shows(`NO +fabric between hosts .*nonesuch.*\n( {31}\S.*\n)+ +-> `)
}

func TestLibfabricIsNeverNeeded(t *testing.T) {
	for target, allowed := range map[string][]string{"../mpi": {"golang.org/x/sys"}, "../cmd/muster": nil} {
		list := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}} {{.Module.Path}}{{end}}", target)
		out, err := list.Output()
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(out)) {
			path, module, _ := strings.Cut(strings.TrimSpace(line), " ")
			foreign := allowed != nil && !slices.Contains(allowed, module) && !strings.HasSuffix(module, "/muster")
			if foreign || strings.Contains(path, "purego") || strings.Contains(path, "transport/fabric") {
				t.Errorf("%s imports %s", target, path)
			}
		}
	}
}

func TestANamedFabricSaysWhereItHasNoEffect(t *testing.T) {
	eachPeer(t, func(s *sandbox, p peer) {
		s.env = append(s.env, "OMPI_MCA_btl_tcp_if_include=lo")
		program := p.compile(s, "whose")
		s.run("mpirun --fabric verbs -n 2 " + program).exits(0).says(`\Amuster: warning: --fabric has no effect.*--libmpi muster\n\z`)
		s.run("mpirun --fabric auto -n 2 " + program).succeeds()
	})
}
