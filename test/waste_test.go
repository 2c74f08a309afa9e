package test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// judgedSandbox has spin, which is no MPI program.
func judgedSandbox(t *testing.T) *sandbox {
	t.Helper()
	needCommand(t, "gcc", "gcc")
	s := newSandbox(t)
	s.judged = true
	source, _ := filepath.Abs("testdata/c/spin.c")
	s.run("gcc -O2 -pthread -o spin " + source).succeeds()
	return s
}

func TestThreadsOnOneCoreAreFoundAndCured(t *testing.T) {
	s := judgedSandbox(t)
	s.needTwoCores()
	r := s.run(`mpirun -n 1 --bind-to hwthread sh -c './spin 2 2.2; true'`).exits(0).
		saysOnly(`time was wasted: rank 0 on \S+ had 2 busy threads that took turns on 1 CPU .*; --map-by slot:pe=2 --bind-to core gives each`)
	cure := regexp.MustCompile(`--map-by.*core `).FindString(strings.TrimSuffix(r.stderr, " core\n"))
	// Other tests may take its CPUs, which is another matter.
	if cured := s.run("mpirun -n 1 " + cure + "./spin 2 4.2").exits(0); strings.Contains(cured.stderr, "took turns") {
		cured.fail("the cure has not helped")
	}
}

func TestWhoIsToldOfWaste(t *testing.T) {
	s := judgedSandbox(t)
	const crowded = " -n 1 --bind-to hwthread ./spin 3 "
	quiet, profiled := s.start("mpirun -q"+crowded+"2.1"), s.start("mpirun -q --profile --bind-to none -n 1 sh -c "+
		`'taskset -c $(sed -n "s/^Cpus_allowed_list:.*[^0-9]//p" /proc/self/status) ./spin 3 2.1'`)
	quiet.wait().succeeds()
	profiled.wait().exits(0).says(`^muster: profile(?s:.*)\nmuster: time was wasted: .* had 3 busy threads .*\n$`)
	s.run("mpirun" + crowded + "0.5").succeeds()
}

func TestAProcessThatTakesACoreIsNamed(t *testing.T) {
	needCommand(t, "taskset", "util-linux")
	s := judgedSandbox(t)
	// Another test's rank may be there all the time too, so the name is not certain.
	s.run(`cpu=$(mpirun -n 1 --bind-to hwthread printenv MUSTER_CPUS); taskset -c $cpu ./spin 1 60 & sleep 0.1
		mpirun -n 1 --bind-to hwthread ./spin 1 1.3; kill $!`).exits(0).
		saysOnly(`time was wasted: rank 0 on \S+ lost \d\d% of its time on 1 CPU .* to another process, ".+" \(pid \d+\); .*(--busy wait|-H)`)
}

func TestWasteOnAnotherHost(t *testing.T) {
	hosts := bed(t, "with-hosts", "2")
	judgedSandbox(t).run(`mpirun -H node1,node2 --bind-to hwthread -n 1 true : -n 1 ./spin 2 2.2`, hosts...).exits(0).
		saysOnly(`time was wasted: rank 1 on node2 had 2 busy threads`)
}

func TestARankThatIsStarvedIsNamedAtTheTimeLimit(t *testing.T) {
	judgedSandbox(t).run(`mpirun --timeout 1.5 --bind-to hwthread -n 1 ./spin 3 60 : -n 1 sleep 999`).exits(124).
		says(`time limit of 1.5s\n  rank 0 on \S+: starved of CPU`)
}
