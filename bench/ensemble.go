package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

func ensembleHosts() []string { return []string{"node1:2", "node2:2", "node3:2"} }

// ensembleRows times many small jobs on three hosts of test/beds/with-hosts: as muster's
// ensemble, and as one loop of each peer's launcher for each host.
func ensembleRows(o options, contenders []contender) (rows []row, err error) {
	// A loop has no start-up to spread over its jobs, so fewer give the same figure.
	const jobs, loopJobs = 1000, 60
	if name := "an ensemble of 1,000 two-rank jobs on 3 hosts"; o.only.MatchString(name) {
		r, err := measure(newRow(name, "ms a job", len(contenders)), o.rounds, func(i int) (float64, error) {
			if contenders[i].family != muster {
				took, err := loopOfLaunches(contenders[i], loopJobs)
				return milliseconds(took) / loopJobs, err
			}
			took, _, err := runEnsemble(o, contenders[i], jobs, "")
			return milliseconds(took) / jobs, err
		})
		if err != nil {
			return nil, err
		}
		rows = append(rows, r)
	}
	// The last job takes all cores, so it runs after all others. Rank 0's agent is the launcher's child.
	const probe = `-n 6 sh -c 'peak() { awk "/VmHWM/ { print \$2 }" /proc/$1/status; }; ` +
		`case $MUSTER_RANK in 0) echo launcher $(peak $(ps -o ppid= $PPID));; 5) echo agent $(peak $PPID);; esac'`
	for _, n := range []int{jobs, 10 * jobs} {
		name := fmt.Sprintf("peak memory in an ensemble of %d,000: ", n/1000)
		if !o.only.MatchString(name) {
			continue
		}
		_, out, err := runEnsemble(o, contenders[0], n, probe)
		for _, who := range []string{"launcher", "agent"} {
			var kib float64
			if _, figure, _ := strings.Cut(out, who); err == nil {
				_, err = fmt.Sscan(figure, &kib)
			}
			rows = append(rows, ownRow(name+who, "MiB", len(contenders), kib/1024))
		}
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// runEnsemble runs so many jobs of `true`, and then a last line.
func runEnsemble(o options, c contender, jobs int, last string) (took time.Duration, output string, err error) {
	var lines strings.Builder
	for i := range jobs {
		fmt.Fprintln(&lines, "-n 2 true", i)
	}
	path := filepath.Join(o.work, "ensemble")
	if err := os.WriteFile(path, []byte(lines.String()+last), 0o666); err != nil {
		return 0, "", err
	}
	// Ten thousand jobs may outlast the limit that execute sets.
	args := c.launchOn(ensembleHosts(), "--timeout", "10m", "--ensemble", path)
	start := time.Now()
	out, err := exec.Command(args[0], args[1:]...).CombinedOutput()
	if err != nil {
		return 0, "", fmt.Errorf("%q: %w\n%.500s", args, err, out)
	}
	return time.Since(start), string(out), nil
}

func loopOfLaunches(c contender, jobs int) (time.Duration, error) {
	hosts := ensembleHosts()
	errs := make([]error, len(hosts))
	var loops sync.WaitGroup
	start := time.Now()
	for i := range hosts {
		loops.Go(func() {
			for job := i; job < jobs && errs[i] == nil; job += len(hosts) {
				_, errs[i] = execute(c.launchOn(hosts[i:i+1], "-n", "2", "true"), nil, nil)
			}
		})
	}
	loops.Wait()
	return time.Since(start), cmp.Or(errs...)
}
