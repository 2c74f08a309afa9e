package main

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// launchSuite times whole jobs on this host.
func launchSuite(o options, contenders []contender) (rows []row, err error) {
	const lines = 200_000
	line := strings.Repeat("x", 60)
	for _, job := range []struct {
		name          string
		ranks, repeat int
		plain         bool // with no flag but -n
		program       []string
		output        string
	}{
		{"launch of `true`, 2 ranks, no flags", 2, 8, true, []string{"true"}, ""},
		{"launch of `true`, 2 ranks bound to cores", 2, 8, false, []string{"true"}, ""},
		{"launch of `true`, 256 ranks", 256, 1, false, []string{"true"}, ""},
		{"800,000 output lines", 4, 1, false, []string{"sh", "-c", fmt.Sprintf("yes %s | head -n %d", line, lines)}, strings.Repeat(line+"\n", 4*lines)},
	} {
		if !o.only.MatchString(job.name) {
			continue
		}
		// One buffer, already touched: fresh pages would cost whoever runs first more than the job does.
		out := bytes.NewBufferString(job.output + strings.Repeat(" ", 1<<16))
		r, err := measure(newRow(job.name, "ms", len(contenders)), o.rounds*job.repeat, func(i int) (float64, error) {
			out.Reset()
			command := contenders[i].launch(job.ranks, job.ranks == 2, job.program...)
			if job.plain {
				command = slices.Concat(contenders[i].launcher, []string{"-n", strconv.Itoa(job.ranks)}, job.program)
			}
			took, err := execute(command, nil, out)
			// The peers tear lines; only their byte count is held against them.
			if err == nil && (out.Len() != len(job.output) || i == 0 && bytes.Count(out.Bytes(), []byte(line+"\n")) != strings.Count(job.output, "\n")) {
				err = fmt.Errorf("%s: %s lost or tore output", job.name, contenders[i].name)
			}
			return milliseconds(took), err
		})
		if err != nil {
			return nil, err
		}
		rows = append(rows, r)
	}
	return rows, nil
}

// hostsSuite times `hostname` over ssh, and ensembles. It runs inside test/beds/with-hosts 128.
func hostsSuite(o options, contenders []contender) (rows []row, err error) {
	for _, n := range []int{32, 128} {
		var hosts []string
		for i := range n {
			hosts = append(hosts, fmt.Sprint("node", i+1))
		}
		name := fmt.Sprintf("`hostname` on %d hosts", n)
		if !o.only.MatchString(name) {
			continue
		}
		r, err := measure(newRow(name, "ms", len(contenders)), o.rounds, func(i int) (float64, error) {
			var out bytes.Buffer
			took, err := execute(contenders[i].launchOn(hosts, "hostname"), nil, &out)
			if got := len(strings.Fields(out.String())); err == nil && got != n {
				err = fmt.Errorf("%s: %s printed %d names", name, contenders[i].name, got)
			}
			return milliseconds(took), err
		})
		if err != nil {
			return nil, err
		}
		cpu, memory, err := launcherCost(contenders[0], hosts)
		if err != nil {
			return nil, err
		}
		rows = append(rows, r,
			ownRow("the launcher's own CPU time for each", "ms", len(contenders), milliseconds(cpu)/float64(n)),
			ownRow("the launcher's peak memory", "MiB", len(contenders), memory))
	}
	more, err := ensembleRows(o, contenders)
	return append(rows, more...), err
}

// launcherCost has the local rank read the launcher's own counters, which leave out ssh and the agents.
func launcherCost(c contender, hosts []string) (cpu time.Duration, mib float64, err error) {
	const probe = `[ $MUSTER_RANK = 0 ] || exit 0; sleep 1; set -- $(ps -o ppid= $PPID)
		cat /proc/$1/task/*/schedstat | awk '{ ns += $1 } END { printf "%.0f\n", ns }'; awk '/VmHWM/ { print $2 }' /proc/$1/status`
	var out bytes.Buffer
	if _, err = execute(c.launchOn(hosts, "sh", "-c", probe), nil, &out); err == nil {
		_, err = fmt.Sscan(out.String(), &cpu, &mib)
	}
	return cpu, mib / 1024, err
}
