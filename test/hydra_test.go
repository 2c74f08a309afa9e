package test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/words"
)

var (
	hydraLines = flag.Int("hydra", 60, "how many command lines to compare with each Hydra")
	hydraSeed  = flag.Uint64("hydra.seed", 1, "the seed of those command lines")
)

// eachHydra runs a test for every installed MPICH.
func eachHydra(t *testing.T, test func(*sandbox, peer)) {
	eachPeer(t, func(s *sandbox, p peer) {
		if !p.isOpenMPI() {
			s.run("mkfifo silence").succeeds() // Hydra fails now and then if its input ends just as a proxy does
			test(s, p)
		}
	})
}

// runHydra tries again if Hydra itself fails, as a proxy of its own now and then dies while short ranks end.
func (s *sandbox) runHydra(script string, wrapper ...string) (r result) {
	for range 5 {
		if r = s.run(script, wrapper...); r.status == 0 {
			break
		}
	}
	return r
}

// hydraLine is a generated command line and what it reads.
type hydraLine struct {
	*rand.Rand
	machine, env, args string
	files              map[string]string
}

func (l *hydraLine) pick(choices string) string {
	list := strings.Split(choices, "|")
	return list[l.IntN(len(list))]
}

// addHosts names up to five entries in one of Hydra's ways. A host that comes again after another
// gets a second proxy there, which binds to the first one's CPUs; muster does not copy that.
func (l *hydraLine) addHosts(bound, rankMaps bool) {
	var entries []string
	form, host := l.pick("-f|-hosts|variable|config"), 'a'
	for range 1 + l.IntN(5) {
		entry := string(host) + l.pick("||:1|:2|:3")
		if !bound {
			host = rune(l.pick("a|b|c")[0])
		} else if l.IntN(4) > 0 {
			if host++; form != "-hosts" {
				entry += l.pick("||| binding=user:1,0+2| binding=rr")
			}
		}
		entries = append(entries, entry)
	}
	l.files["hosts"] = "# the hosts\n\n" + strings.Join(entries, "\n") + "\n"
	switch form {
	case "-f":
		l.args += " -f hosts"
	case "-hosts":
		l.args += " -hosts " + strings.Join(entries, ",")
	case "variable":
		l.env += " HYDRA_HOST_FILE=hosts"
	case "config":
		l.env, l.files["config"] = l.env+" HYDRA_CONFIG_FILE=config", "# defaults\n-f hosts\n"
	}
	l.args += l.pick("||| -ppn 1| -ppn 2| -ppn 3") + l.pick("|||| -order-nodes up| -order-nodes descending")
	if rankMaps && host > 'c' && l.IntN(2) == 0 {
		l.args += " -rankmap " + words.Shell(l.pick("0,2,1|(0,2,2),2|(vector,(0,3,1))|0,0,1"))
	}
}

func (l *hydraLine) addBinding() {
	const levels = "hwthread|hwthread:3|core|core|core:2|core:3|l3cache|l3cache:2|numa|socket|socket:2|machine"
	bind, mapping := l.pick(levels+"|rr|none|user:0,2+3,4-6|user:1,0"), l.pick(levels)
	if l.IntN(4) == 0 {
		l.env += " HYDRA_BINDING=" + bind
	} else {
		l.args += l.pick(" -bind-to | --bind-to | -binding ") + bind
	}
	switch l.IntN(6) {
	case 0:
		l.env += " HYDRA_MAPPING=" + mapping
	case 1, 2:
		l.args += " -map-by " + mapping
	}
}

func newHydraLine(random *rand.Rand, rankMaps bool) *hydraLine {
	l := &hydraLine{Rand: random, files: map[string]string{}}
	l.machine = l.pick("pack:2 [numa] l3:2 core:2 pu:2(indexes=2*8:1*2)|pack:2 numa:2 l3:1 core:3 pu:1|pack:3 " +
		"[numa] l3:1 core:4 pu:2")
	bound := l.IntN(3) > 0
	if l.addHosts(bound, rankMaps); bound {
		l.addBinding()
	}
	var programs []string
	for range 1 + l.IntN(5)/3 {
		programs = append(programs, l.pick("|-n 1|-n 2|-np 3|-n 5|-n 11")+" ./where")
	}
	l.args += " " + strings.Join(programs, " : ")
	return l
}

// underHydra returns each rank's host and CPUs. Hydra prints the bindings for a described
// machine without making them, and the stand-in for ssh starts every host's proxy here.
func (l *hydraLine) underHydra(s *sandbox, p peer) (ranks []string) {
	command := fmt.Sprintf("%s HWLOC_SYNTHETIC=%s HYDRA_TOPO_DEBUG=1 timeout 50 %s -launcher-exec ./ssh -localhost "+
		"127.0.0.1 -l %s <>silence",
		l.env, words.Shell(l.machine), p.launcher, l.args)
	out := s.runHydra(command).exits(0).stdout
	hosts, cpus := map[string]string{}, map[string]cpuset.Set{}
	report := regexp.MustCompile(`(?m)^\[(\d+)\] (?:on (\w+)|process \d+ binding: (\d+))$`)
	for _, m := range report.FindAllStringSubmatch(out, -1) {
		hosts[m[1]] += m[2]
		for cpu, bit := range m[3] {
			if bit == '1' {
				cpus[m[1]] = cpus[m[1]].Union(cpuset.Of(cpu))
			}
		}
	}
	for rank := range len(hosts) {
		ranks = append(ranks, hosts[strconv.Itoa(rank)]+":"+cpus[strconv.Itoa(rank)].String())
	}
	return ranks
}

func (l *hydraLine) underMuster(s *sandbox) (ranks []string) {
	var plan struct{ Ranks []struct{ Host, CPUs string } }
	out := s.run(fmt.Sprintf("%s muster plan --json --topology %s %s",
		l.env, words.Shell(l.machine), l.args)).exits(0).stdout
	_ = json.Unmarshal([]byte(out), &plan) // then there are no ranks
	for _, r := range plan.Ranks {
		ranks = append(ranks, r.Host+":"+r.CPUs)
	}
	return ranks
}

func TestPlacementEqualsHydra(t *testing.T) {
	eachHydra(t, func(s *sandbox, p peer) {
		s.write("ssh", "#!/bin/sh\n[ \"$1\" = -x ] && shift\nexport ON=$1\nshift\nexec sh -c \"$*\"\n")
		s.write("where", "#!/bin/sh\necho on $ON\n")
		random := rand.New(rand.NewPCG(*hydraSeed, 0))
		for range *hydraLines {
			l := newHydraLine(random, p.name != "mpich4")
			for name, text := range l.files {
				s.write(name, text)
			}
			if got, want := l.underMuster(s), l.underHydra(s, p); !slices.Equal(got, want) || want == nil {
				s.Errorf("%s mpiexec%s\non %s, with %q\nmuster %v\nHydra  %v",
					l.env, l.args, l.machine, l.files["hosts"], got, want)
			}
		}
	})
}

// TestEveryFlagOfHydraIsKnown takes the flags from the real help.
func TestEveryFlagOfHydraIsKnown(t *testing.T) {
	var known []string
	for _, group := range cmdline.Table() {
		for _, o := range group.Options {
			for _, name := range o.Names() {
				known = append(known, strings.TrimLeft(name, "-"))
			}
		}
	}
	eachHydra(t, func(s *sandbox, p peer) {
		flags := regexp.MustCompile(`(?m)(?:^ +|/)-([a-z][-\w]*)`).FindAllStringSubmatch(s.run(p.launcher+" "+
			"-help").stdout, -1)
		for _, flag := range flags {
			if !slices.Contains(known, flag[1]) {
				s.Errorf("-%s is unknown", flag[1])
			}
		}
		if len(flags) < 35 {
			s.Errorf("found only %d flags", len(flags))
		}
	})
}

// TestCommandsMeanWhatTheyDoToHydra runs each line under both launchers.
func TestCommandsMeanWhatTheyDoToHydra(t *testing.T) {
	eachHydra(t, func(s *sandbox, p peer) {
		s.write("jobs", "# two programs\n-genv A=1 -n 1 printenv A :\n-n 2 -env A 2 printenv A\n")
		s.write("defaults", "-genv A 1 -genv B 2 -ppn 3\n")
		s.write("here", "localhost:2\n")
		for line, want := range map[string]string{
			"%s -env A=1 -n 1 printenv A":                                       "1",
			"%s -n 1 -genv A=1 -genv B 2 printenv A B":                          "1 2",
			"%s -n 1 -env A=1 env printenv A":                                   "1",
			"%s -n 1 -genv=A=x=y -env=B 2 printenv A B":                         "2 x=y",
			"%s -configfile jobs":                                               "1 2 2",
			"HYDRA_CONFIG_FILE=defaults %s -n 1 printenv A B":                   "1 2",
			"%s -bootstrap ssh -f here echo x":                                  "x x",
			"%s -rmk user -f here -n 5 echo x":                                  "x x x x x",
			"%s -f HYDRA_USE_LOCALHOST echo x":                                  "x",
			"%s -ppn 3 -demux poll -topolib hwloc -disable-x echo x":            "x x x",
			"%s -f here -prepend-pattern '[%%r] ' echo x":                       "[0] [1] x x",
			"%s -f here -n 1 -prepend-pattern %%h/%%g/%%p/%%r%%%% echo x":       "localhost/0/0/0%x",
			"rm -f o.*; %s -f here -l -outfile-pattern o.%%r echo x && cat o.1": "[1] x",
			"rm -f e; %s -f here -errfile e sh -c 'echo x >&2' && grep -c x e":  "2",
			"%s -f here -print-all-exitcodes true | cut -d: -f2":                "0,0 [localhost]",
			"%s -n 1 -iface lo printenv MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE":    "lo",
		} {
			s.bothPrint(p, line, want)
		}
	})
}

// bothPrint runs a line with Hydra and with muster for its %s, and compares the words that each prints, in any order.
func (s *sandbox) bothPrint(hydra peer, line, want string) {
	for _, launcher := range []string{hydra.launcher, "mpiexec"} {
		command := "exec <>silence; export MPIEXEC_TIMEOUT=50; " + fmt.Sprintf(line, launcher)
		run := s.run
		if launcher == hydra.launcher {
			run = s.runHydra
		}
		got := strings.Fields(run(command).succeeds().stdout)
		if slices.Sort(got); strings.Join(got, " ") != want {
			s.Errorf("%s: got %q, want %q", fmt.Sprintf(line, launcher), got, want)
		}
	}
}

func TestInheritedVariablesEqualHydras(t *testing.T) {
	eachHydra(t, func(s *sandbox, p peer) {
		s.write("login", "#!/bin/sh\n[ \"$1\" = -x ] && shift\nshift\nexec env -u A B=login sh -c \"$*\"\n")
		s.write("show", "#!/bin/sh\necho $PMI_RANK:$A:$B\n")
		for line, want := range map[string]string{
			"%s -n 1 ./show":                                      "0:1:2",
			"%s -genvnone -n 1 ./show":                            "0::login",
			"HYDRA_ENV=none %s -n 1 ./show":                       "0::login",
			"HYDRA_ENV=none %s -genvall -n 1 ./show":              "0:1:2",
			"%s -genvlist A,UNSET -n 1 ./show":                    "0:1:login",
			"%s -genvnone -genv A 3 -n 1 ./show":                  "0:3:login",
			"%s -n 1 -envnone ./show : -n 1 ./show":               "0::login 1:1:2",
			"%s -genvlist A -n 1 -envall ./show : -n 1 ./show":    "0:1:2 1:1:login",
			"%s -genvlist A -n 1 ./show : -n 1 -envlist B ./show": "0:1:login 1::2",
		} {
			far := strings.Replace(line, "%s", "%s -launcher ssh -launcher-exec ./login -hosts far.invalid", 1)
			s.bothPrint(p, "export A=1 B=2; "+far, want)
		}
	})
}

func TestAnEmptyConfigFileIsNamed(t *testing.T) {
	s := newSandbox(t)
	s.write("jobs", "# none yet\n")
	s.run("mpiexec -configfile jobs").exits(2).says("jobs names no program")
}

func TestOutputPatterns(t *testing.T) {
	s := newSandbox(t)
	s.write("all", "an earlier launch's long line\n")
	s.write("jobs", "-n 1 echo a\n-n 1 echo b\n-n 1 -outfile all/no echo c\n")
	s.run("mpiexec -outfile all -prepend-pattern '%g ' --ensemble jobs").exits(125).says("jobs:3: .*output was lost")
	s.run("sort all").succeeds().prints("0 a", "1 b")
	s.run("mpiexec -ppn 2 -outfile logs/%r sh -c '[ $PMI_RANK = 0 ] || echo x' && grep -r . logs").
		succeeds().prints("logs/1:x")
	s.run("mpiexec -ppn 3 -output-from 1 printenv PMI_RANK").succeeds().prints("1")
	s.write("end", "#!/bin/sh\n[ $PMI_RANK != 2 ] || kill $$\nexit $PMI_RANK\n")
	s.run("mpiexec -ppn 3 -print-all-exitcodes --enable-recovery ./end").
		shows(`^\[mpiexec@\S+\] Exit codes: \[\S+\] 0,256,15\n$`)
}
