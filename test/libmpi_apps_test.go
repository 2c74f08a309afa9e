package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// These tests run whole programs on our library, on one host and on three.

// noteLoads are flags that have the ranks' loaders keep a log, for loadedOnlyOurs.
const noteLoads = "-x LD_DEBUG=libs -x LD_DEBUG_OUTPUT=$PWD/loads"

// loadedOnlyOurs checks that so many ranks have loaded our core, and none a peer's MPI. Only a peer's C++ library may
// be there, with the library of utilities that Open MPI's links.
func (s *sandbox) loadedOnlyOurs(ranks int) {
	s.Helper()
	ours, cores := s.needLibrary()+"/lib/muster/", 0
	ofMPI := regexp.MustCompile(`/(libmpi|libopen-rte|libpmix|mca_)[^/]*$`)
	logs, _ := filepath.Glob(filepath.Join(s.dir, "loads.*"))
	for _, log := range logs {
		text, err := os.ReadFile(log)
		if err != nil {
			s.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`calling init: (.*)`).FindAllStringSubmatch(string(text), -1) {
			switch path := match[1]; {
			case path == ours+"libmuster.so":
				cores++
			case ofMPI.MatchString(path) && !strings.HasPrefix(path, ours) && !strings.Contains(path, "cxx.so"):
				s.Errorf("a rank has loaded %s", path)
			}
		}
	}
	if cores != ranks {
		s.Errorf("%d ranks have loaded our library; want %d", cores, ranks)
	}
}

// switched is onOneHostAndThree on our library.
func switched(t *testing.T, test func(s *sandbox, flags string, bed []string)) {
	onOneHostAndThree(t, func(s *sandbox, flags string, bed []string) {
		s.needLibrary()
		test(s, flags+" --libmpi muster "+noteLoads, bed)
		s.loadedOnlyOurs(4)
	})
}

// onBothLibraries is onOneHostAndThree on the program's own library, and on ours.
func onBothLibraries(t *testing.T, test func(s *sandbox, flags string, bed []string)) {
	t.Run("own", func(t *testing.T) { onOneHostAndThree(t, test) })
	t.Run("muster", func(t *testing.T) { switched(t, test) })
}

func TestScaLAPACK(t *testing.T) {
	for _, mpi := range []string{"openmpi", "mpich"} {
		t.Run(mpi, func(t *testing.T) {
			found, _ := filepath.Glob("/usr/lib/*/scalapack/" + mpi + "-tests")
			need(t, len(found) > 0, "the tests of Debian's scalapack-mpi-test")
			switched(t, func(s *sandbox, flags string, bed []string) {
				s.run("cp "+found[0]+"/LU.dat . && mpirun "+flags+" "+found[0]+"/xdlu", bed...).exits(0).
					shows(`^ +240 tests completed and passed `).shows(`^ +0 tests completed and failed `).
					shows(`^ +0 tests skipped `)
				s.leavesNothing()
			})
		})
	}
}

func TestCInterfaceOnThreeHosts(t *testing.T) {
	hosts := bed(t, "with-hosts", "3")
	for _, i := range cInterfaces {
		for _, name := range []string{"messages", "collectives", "win_access", "file_views"} {
			t.Run(name+"/"+i.name, func(t *testing.T) {
				s := onOurLibrary(t, i)
				s.run(`./cc -o program "$PROGRAMS/` + name + `.c"`).succeeds()
				s.run("mpirun -H node1:2,node2:1,node3:1 --bind-to none --libmpi muster "+noteLoads+" ./program",
					hosts...).succeeds().prints("ok")
				s.loadedOnlyOurs(4)
				s.leavesNothing()
			})
		}
	}
}
