package test

import "testing"

// withPrograms returns a sandbox on our library, in which some programs of testdata/mpi have been built.
func withPrograms(t *testing.T, names ...string) *sandbox {
	s := onOurLibrary(t, cInterfaces[0])
	for _, name := range names {
		s.run("./cc -o " + name + ` "$PROGRAMS/` + name + `.c"`).succeeds()
	}
	return s
}

func TestOurLibrarySaysWhyItCannotSpawn(t *testing.T) {
	s := withPrograms(t, "spawn")
	s.run("mpirun -n 2 ./spawn /no/such/program").exits(0).prints("ok").says("cannot find the program /no/such/program")
	s.run("./spawn ./spawn").succeeds().prints("ok")
	s.write("alone.c", `#include <mpi.h>
int main(void) {
    MPI_Comm children;
    MPI_Init(0, 0);
    return MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children, MPI_ERRCODES_IGNORE);
}
`)
	s.run("./cc -o alone alone.c && ! ./alone").exits(0).says("start it with `muster run -n 1`.*MPI_ERR_SPAWN")
}

func TestASessionMayFollowFinalize(t *testing.T) {
	s := withPrograms(t, "sessions")
	s.run("mpirun -n 3 ./sessions world-first").succeeds().prints("ok")
	s.run("./sessions world-first").succeeds().prints("ok")
	s.leavesNothing()
}

func TestOurLibrarySpawnsUnderForeignLaunchers(t *testing.T) {
	ours := withPrograms(t, "spawn", "sessions")
	eachPeer(t, func(s *sandbox, p peer) {
		run := p.launch() + " -n 2 " + ours.dir
		s.env = append(s.env, "LD_LIBRARY_PATH="+s.needLibrary()+"/lib/muster")
		if p.isHydra() {
			run = p.launch() + " -usize 5 -n 2 " + ours.dir
		}
		s.run(run + "/spawn").exits(0).prints("ok")
		s.run(run + "/sessions").exits(0).prints("ok")
		if p.isHydra() {
			s.run(run + "/spawn /no/such/program").exits(0).prints("ok")
			s.run("! " + run + "/sessions world-first").exits(0).says("open a session before MPI_Finalize")
		}
	})
}

func TestOurLibrarySpawnsAcrossHosts(t *testing.T) {
	hosts := bed(t, "with-hosts", "3")
	s := withPrograms(t, "spawn", "sessions")
	for _, program := range []string{"-n 2 ./spawn", "-n 3 --map-by node ./sessions"} {
		s.run("mpirun -H node1:2,node2:2,node3:2 --bind-to none "+program, hosts...).exits(0).prints("ok")
	}
}
