package test

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// These tests are of --libmpi: that programs built for another MPI end up on our library, or that the job says why not.

func TestPeersProgramsRunOnOurLibrary(t *testing.T) {
	eachPeer(t, func(s *sandbox, p peer) {
		s.needLibrary()
		whose := p.compile(s, "whose") // with an RPATH, for conda-forge's
		s.run("mpirun --libmpi muster -n 2 " + whose).succeeds().prints(onOurs(2)...)
		s.write("script", "#!/bin/sh\nLD_LIBRARY_PATH="+p.prefix+"/lib:/usr/lib/$(uname -m)-linux-gnu "+whose+"\n")
		s.run("MUSTER_LIBMPI=muster mpirun -n 2 ./script").succeeds().prints(onOurs(2)...)
		s.run("MUSTER_LIBMPI=muster mpirun --libmpi own -n 1 " + whose).succeeds().shows(`^0 of 1: other .*/libmpi`)
		s.leavesNothing()
	})
}

func TestAWrongLibmpiIsRefused(t *testing.T) {
	s := newSandbox(t)
	s.run("mpirun --libmpi mpich true").exits(2).saysOnly("--libmpi.*muster, own")
	s.run("MUSTER_LIBMPI=mustre mpirun true").exits(2).saysOnly("MUSTER_LIBMPI.*did you mean muster")
}

func TestInterpretersLoadOurLibraryByAnyName(t *testing.T) {
	const python = "/usr/bin/python3"
	needCommand(t, python, "python3")
	needCommand(t, debianMPI.compiler, "libopenmpi-dev")
	s := librarySandbox(t)
	s.write("load.py", `import ctypes, sys
mpi = ctypes.CDLL(sys.argv[1])
text = ctypes.create_string_buffer(8192)
mpi.MPI_Init(None, None)
mpi.MPI_Get_library_version(text, ctypes.byref(ctypes.c_int()))
print(b"muster" in text.value, "libopen-pal" in open("/proc/self/maps").read())
mpi.MPI_Finalize()
`)
	const theirs = "$(mpicc.openmpi --showme:libdirs | cut -d' ' -f1)/libmpi.so"
	for _, name := range []string{"libmpi.so.40", "libmpi.so", "$(realpath " + theirs + ")"} {
		s.run("mpirun --libmpi muster -n 1 " + python + " load.py " + name).succeeds().prints("True False")
	}
}

func TestEverySonameInTheFolderIsRedirected(t *testing.T) {
	s := librarySandbox(t)
	lib := s.needLibrary() + "/lib/muster/"
	entries, err := os.ReadDir(lib)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, e := range entries {
		if strings.Contains(e.Name(), ".so.") {
			names = append(names, e.Name())
		}
	}
	// The program needs a decoy of each name, which its RPATH leads to.
	r := s.run(`echo 'int main(void) { return 0; }' >m.c; cc -fPIC -c m.c
		for name in ` + strings.Join(names, " ") + `; do cc -shared m.o -Wl,-soname,$name -o $name; done
		cc m.o -Wl,--no-as-needed,--disable-new-dtags,-rpath,$PWD ./*.so.*
		mpirun --libmpi muster -n 1 env LD_TRACE_LOADED_OBJECTS=1 ./a.out`).succeeds()
	for _, name := range names {
		r.shows(`\Q` + lib + name + `\E `)
	}
	if len(names) < 4 || strings.Contains(r.stdout, s.dir) {
		r.fail("want all of %q from our folder", names)
	}
}

func TestAnotherLibraryIsNeverPassedOver(t *testing.T) {
	const refusal = `muster: rank \d could not join the job: it runs on another MPI library .*--libmpi own`
	eachPeer(t, func(s *sandbox, p peer) {
		if p.prefix != "" {
			s.Skip("Debian's two speak both protocols")
		}
		s.needLibrary()
		// Copies of the program and its library, with a soname that nobody knows.
		s.run(`program=` + p.compile(s, "whose") + `; library=$(ldd $program | grep -o '/\S*/libmpi\(ch\)\?\.so\S*')
			rename='s/libmpi\(\(ch\)\?\)\.so\.[14][02]\x00/libmpi\1.so.99\x00/g'
			LC_ALL=C sed "$rename" $program >whose; chmod +x whose; name=${library##*/}
			LC_ALL=C sed "$rename" $library >${name%.*}.99`).succeeds()
		s.run("LD_LIBRARY_PATH=. mpirun -q --libmpi muster -n 1 ./whose").exits(125).says(refusal)
	})
	t.Run("one that runs alone", func(t *testing.T) {
		librarySandbox(t).run(`echo 'int main(void) { return 0; }' >m.c; cc -shared -fPIC m.c -o libmpi.so.20
			cc m.c -Wl,--no-as-needed ./libmpi.so.20; mpirun --libmpi muster -n 1 ./a.out`).
			exits(0).saysOnly("cannot stand in for ./libmpi.so.20")
	})
	t.Run("ours by either protocol", func(t *testing.T) {
		librarySandbox(t).run("mpirun --libmpi muster -n 1 heat : -n 1 env heat && " +
			"mpirun --libmpi muster -n 2 env -u PMI_FD heat").succeeds().shows(`\A(.*ok\n){2}\z`)
	})
}

func TestEnsemblesAndNestedLaunchesSwitchToo(t *testing.T) {
	needCommand(t, debianMPI.compiler, "libopenmpi-dev")
	s := librarySandbox(t)
	s.skipFabrics()
	whose := debianMPI.compile(s, "whose")
	s.write("jobs", "-n 2 "+whose+"\n-n 1 mpirun -n 1 "+whose+"\n"+
		"-n 1 mpirun --libmpi own -n 1 sh -c 'echo no$LD_AUDIT'\n"+
		"--libmpi own -n 1 sh -c 'echo none$LD_AUDIT'\n")
	s.run("mpirun --libmpi muster --ensemble jobs").succeeds().
		prints(slices.Concat(onOurs(2), onOurs(1), []string{"no", "none"})...)
}

// A child on the peer's library could not talk to its parent, and would end the job as it joined.
func TestSpawnedJobsSwitchToo(t *testing.T) {
	needCommand(t, debianMPI.compiler, "libopenmpi-dev")
	s := librarySandbox(t)
	s.run("mpirun --libmpi muster -n 2 " + debianMPI.compile(s, "spawn") + " nested").
		succeeds().prints(spawnLines["nested"]...)
}

func TestToolsStillWorkOnASwitchedProgram(t *testing.T) {
	s := librarySandbox(t)
	s.write("big.c", `__thread char big[100000] __attribute__((tls_model("initial-exec")));
int touch(int i) { return big[i]++; }`)
	s.write("main.c", `#include <stdio.h>
int touch(int);
int main(int argc, char **argv) { return printf("%s %d\n", argv[1], touch(argc)) < 0; }`)
	s.run(`cc -shared -fPIC big.c -o big.so && cc main.c ./big.so && mpirun --libmpi muster -n 1 ./a.out 'static TLS'`).
		succeeds().prints("static TLS 0")
	s.run(`cc -fsanitize=address main.c ./big.so && mpirun --libmpi muster -n 1 ./a.out ASan`).
		succeeds().prints("ASan 0")
	needCommand(t, "valgrind", "valgrind")
	s.run("mpirun --libmpi muster -n 1 valgrind -q --error-exitcode=9 /bin/true").succeeds()
}

func TestHostsThatLackTheLibraryAreSentIt(t *testing.T) {
	private := t.TempDir()
	hosts := bed(t, "with-hosts", "--local", private, "3")
	needCommand(t, debianMPI.compiler, "libopenmpi-dev")
	s := librarySandbox(t)
	s.run(inBed+`cp -r "$MUSTER_CACHE" `+private+`; export MUSTER_CACHE=`+private+`/cache
		muster cc "$ROOT/test/testdata/c/whose.c"; run='mpirun -H node1,node2,node3 --bind-to none'
		$run --libmpi muster `+debianMPI.compile(s, "whose")+` && $run ./a.out && $run env A=1 ./a.out &&
		$run "$ROOT/test/testdata/c/whose.c"; gone`, hosts...).succeeds().prints(slices.Repeat(onOurs(3), 4)...)
	// Its copy must go where code can run.
	s.run(inBed+`cp -r "$MUSTER_CACHE" `+private+`; export MUSTER_CACHE=`+private+`/cache
		testbed on node2 mount -t tmpfs -o noexec tmpfs $TMPDIR && mpirun -H node2 ./a.out; gone`, hosts...).
		succeeds().prints(onOurs(1)...)
	// A host that has it uses its own.
	s.run(`mpirun -H node2 --libmpi muster printenv LD_AUDIT`, hosts...).
		succeeds().prints(s.needLibrary() + "/lib/muster/libmuster-audit.so")
}

func TestSchedulersLaunchesSwitchToo(t *testing.T) {
	slurm := bed(t, "with-slurm", "2")
	needCommand(t, debianMPI.compiler, "libopenmpi-dev")
	s := librarySandbox(t)
	s.run("MUSTER_LIBMPI=muster salloc -Q -N2 -n2 mpirun "+debianMPI.compile(s, "whose"), slurm...).
		succeeds().prints(onOurs(2)...)
}
