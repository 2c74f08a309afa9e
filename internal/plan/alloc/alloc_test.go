package alloc

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestExpandAndFold(t *testing.T) {
	const list = "n[08-10,12],gpu7,r[1-2]c[1,3]"
	names, err := Expand(list)
	if want := strings.Fields("n08 n09 n10 n12 gpu7 r1c1 r1c3 r2c1 r2c3"); err != nil || !slices.Equal(names, want) {
		t.Fatalf("got %v, %v", names, err)
	}
	if got, want := Fold(names), "n[08-10,12],gpu7,r1c[1,3],r2c[1,3]"; got != want {
		t.Errorf("folded to %s, want %s", got, want)
	}
	for list, want := range map[string]string{"n[1-": "missing", "n[3-1]": "rising", "n[0-99999999]": "limit", "a[0-9999]b[0-9999]": "limit"} {
		if _, err := Expand(list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want %q", list, err, want)
		}
	}
}

func TestResolve(t *testing.T) {
	const (
		slurm = "SLURM_JOB_ID=5;SLURM_JOB_NODELIST=n[1-3];SLURM_JOB_CPUS_PER_NODE=8(x2),4;SLURM_TASKS_PER_NODE="
		pbs   = "PBS_ENVIRONMENT=PBS_BATCH;PBS_JOBID=7;PBS_NODEFILE=file"
		flux  = `{"execution":{"R_lite":[{"rank":"2","children":{"core":"0-1"}},{"rank":"0-1","children":{"core":"0-3"}}],"nodelist":["f[1-3]"]}}`
	)
	hostfile, rankfile := Wish{Programs: []List{{Hostfile: "file"}}}, Wish{Rankfile: "file"}
	dashH := func(names string) Wish { return Wish{Programs: []List{{Names: names}}} }
	for _, c := range []struct {
		name, env, file string
		wish            Wish
		want            string // the hosts, or a part of the error
	}{
		{"this machine", "", "", Wish{}, "here:0*"},
		{"both syntaxes", "", "\ufeffelm1\tSlots = 2 # first\r\n\r\nELM2:2\r\nelm2\r\n", hostfile, "elm1:2 ELM2:3"},
		{"UTF-16", "", "\xff\xfea\x00:\x002\x00\r\x00\n\x00", hostfile, "a:2"},
		{"logins", "", "ada@a.lab.svc port=2222\n[fd00::1]:2\nfd00::2\n", hostfile, "ada@a.lab.svc:0 fd00::1:2 fd00::2:0"},
		{"names of this machine", "", "", dashH("localhost,here.lab,HERE:2"), "localhost:4*"},
		{"ranges", "", "", dashH("n[1-2]:3,n1"), "n1:4 n2:3"},
		{"-ppn", "", "", Wish{Programs: []List{{Names: "a,b"}}, PerHost: 3}, "a:3 b:3"},
		{"a head node", "", "head slots=0\na slots=2", hostfile, "a:2"},
		{"a typo", "", "a slost=2", hostfile, "file:1: unknown key \"slost\"; did you mean slots=2?"},
		{"two hosts on a line", "", "a b", hostfile, "one host a line"},
		{"an empty file", "", "# none\n", hostfile, "names no host"},
		{"a bad port", "", "a port=70000", hostfile, "port must be a number from 1 to 65535"},
		{"a bad count", "", "", dashH("a:x"), "must be a number from 1"},
		{"a rankfile's hosts", "", "Rank 1 = b slot = 0:1\r\nrank 0=a slot=0, 2\r\nrank 2=b slot=1:*", rankfile, "a:1 b:2"},
		{"a gap in a rankfile", "", "rank 0=a slot=0\nrank 2=a slot=1", rankfile, "no line for rank 1"},
		{"Slurm", slurm + "4(x2),1", "", Wish{}, "n1:4 n2:4 n3:1"},
		{"inside a Slurm step", slurm + "1;SLURM_STEP_ID=0;SLURM_CPUS_PER_TASK=2", "", Wish{}, "n1:4 n2:4 n3:2"},
		{"Slurm groups", "SLURM_JOB_ID=5;SLURM_HET_SIZE=2;SLURM_JOB_NODELIST_HET_GROUP_0=a;SLURM_TASKS_PER_NODE_HET_GROUP_0=2;" +
			"SLURM_JOB_NODELIST_HET_GROUP_1=b;SLURM_TASKS_PER_NODE_HET_GROUP_1=3", "", Wish{}, "a:2 b:3#1"},
		{"Slurm's counts are short", slurm + "4", "", Wish{}, "do not match the 3 hosts"},
		{"narrowed", slurm + "4(x2),1", "", dashH("n3.lab:9,+n0:2"), "n3:1 n1:2"},
		{"narrowed by exclusion", slurm + "4(x2),1", "", dashH("^n2"), "n1:4 n3:1"},
		{"narrowed by a hostfile", slurm + "4(x2),1", "n2\n", hostfile, "n2:4"},
		{"outside the allocation", slurm + "4(x2),1", "", dashH("n7"), "n7 is not among this Slurm job's hosts, which are n[1-3]"},
		{"PBS", pbs, "here.lab\nb\nhere.lab\nc\n", Wish{}, "here.lab:2* b:1#1 c:1#3"},
		{"PBS with counts apart", pbs + ";PBS_PPN=4", "a\nb\n", Wish{}, "a:4 b:4#1"},
		{"LSF", "LSB_JOBID=1;LSB_HOSTS=a a b", "", Wish{}, "a:2 b:1"},
		{"Grid Engine", "SGE_ROOT=/s;ARC=x;JOB_ID=1;PE_HOSTFILE=file", "a 4 q1@a UNDEFINED\nb 1 q1@b 0,0\na 2 q2@a UNDEFINED\n", Wish{}, "a:6 b:1"},
		{"Flux", "FLUX_URI=local://x", "", Wish{}, "f1:4 f2:4#1 f3:2#2"},
	} {
		t.Chdir(t.TempDir())
		if err := os.WriteFile("file", []byte(c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		env := map[string]string{}
		for entry := range strings.SplitSeq(c.env, ";") {
			name, value, _ := strings.Cut(entry, "=")
			env[name] = value
		}
		if c.wish.Programs == nil {
			c.wish.Programs = []List{{}}
		}
		s := System{Getenv: func(name string) string { return env[name] }, Hostname: "here", Flux: func(...string) ([]byte, error) { return []byte(flux), nil }}
		if a, err := s.Resolve(c.wish); err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v; want %q", c.name, err, c.want)
		} else if err == nil && describe(a.Hosts) != c.want {
			t.Errorf("%s: got %s, want %s", c.name, describe(a.Hosts), c.want)
		}
	}
}

func TestFaultGroups(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("groups", []byte("a.west, b\na.east, c.east\nd;e\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s := System{Getenv: func(string) string { return "" }, Hostname: "here"}
	a, err := s.Resolve(Wish{Programs: []List{{Names: "a.east,b.west,c,d"}}, FaultGroups: "groups"})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprint(a.FaultGroups), "[[2] [1] [2] []]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if len(a.Warnings) != 1 || !strings.Contains(a.Warnings[0], "groups leaves out d;") {
		t.Errorf("warnings %q", a.Warnings)
	}
}

func describe(hosts []Host) string {
	var all []string
	for _, h := range hosts {
		text := strings.TrimPrefix(fmt.Sprintf("%s@%s:%d", h.User, h.Name, h.Slots), "@")
		if h.Local {
			text += "*"
		}
		all = append(all, strings.TrimSuffix(fmt.Sprintf("%s#%d", text, h.Index), "#0"))
	}
	return strings.Join(all, " ")
}

func FuzzHostList(f *testing.F) {
	f.Add("n[08-10],gpu7,r[1-2]c[1,3]")
	f.Fuzz(func(t *testing.T, list string) {
		names, err := Expand(list)
		if err != nil || slices.ContainsFunc(names, func(name string) bool { return strings.ContainsAny(name, "[], ") }) {
			return
		}
		if again, err := Expand(Fold(names)); err == nil && !slices.Equal(again, names) {
			t.Errorf("%q folds to %q", names, Fold(names))
		}
	})
}

func FuzzFiles(f *testing.F) {
	f.Add("a slots=2 max_slots=4\nu@b:3\n^c\n")
	f.Add("rank 0=+n0 slot=0:1-2;1:*\n")
	f.Add("a:2 binding=user:0+1,2x3\n")
	f.Add("[0,(1,2,3)]x2,4")
	f.Fuzz(func(t *testing.T, text string) {
		if runs, err := ParseRankMap(text); err == nil && len(runs) == 0 {
			t.Error("an empty rank map and no error")
		}
		if mentions, err := parseHostfile("file", text); err == nil {
			if hosts, err := merge(mentions, strings.ToLower); err == nil && len(hosts) == 0 {
				t.Error("no hosts and no error")
			}
		}
		if lines, err := parseRankfile("file", text); err == nil && slices.ContainsFunc(lines, func(l rankLine) bool { return l.RankfileLine.Slots == nil }) {
			t.Error("a rank without CPUs")
		}
	})
}
