package cli

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/probe"
)

// addHosts fails only for a wrong call. All else is the result of a check.
func (r *infoReport) addHosts(hosts string) (err error) {
	if r.Hosts, err = reportsOf[infoReport](onEachHost(hosts, "info", "--json", "--errand")); err != nil {
		if link.AsFailure(err, link.StatusInternal).Status == link.StatusUsage {
			return err
		}
		r.Checks = append(r.Checks, reachEach(hosts, err)...)
		return nil
	}
	slices.SortFunc(r.Hosts, func(a, b infoReport) int { return strings.Compare(a.Host, b.Host) })
	r.Checks = append(r.Checks, probe.Check{Name: "hosts reachable", OK: true, Detail: words.Count(len(r.Hosts), "host")})

	alike := probe.Check{Name: "hosts alike", OK: true, Detail: r.Hosts[0].Checks[0].Detail}
	for _, h := range r.Hosts {
		if shape := h.Checks[0].Detail; shape != alike.Detail && alike.OK {
			alike = probe.Failed(alike.Name, fmt.Errorf("%s has %s, but %s has %s", r.Hosts[0].Host, alike.Detail, h.Host, shape),
				"each is placed on its own topology; see the result with `muster plan -H LIST`")
		}
	}
	// Parts this long go straight from each rank to each other.
	meet := probe.Check{Name: "hosts reach each other", OK: true, Detail: "each has sent to every other over TCP"}
	overTCP := onEachHost(hosts, "bench", "alltoall", "--min-size", "512", "--max-size", "512", "--iterations", "1")
	overTCP.Env = append(overTCP.Environ(), cmdline.FabricVariable+"=off")
	if _, err := outputOf(overTCP); err != nil {
		meet = probe.Failed(meet.Name, err, "open TCP between the hosts, or choose the network with OMPI_MCA_btl_tcp_if_include")
	}
	r.Checks = append(append(r.Checks, alike, meet), transferCheck(hosts, r.Hosts)...)
	return nil
}

// reachEach tries the hosts of a list one by one, as a launch on all of them names only its first failure.
func reachEach(hosts string, first error) (checks []probe.Check) {
	const name, fix = "hosts reachable", "make `ssh HOST true` work without a prompt, or pass ssh's options in OMPI_MCA_plm_rsh_args"
	names, _ := alloc.Expand(hosts) // the launch has read the list
	failures := make([]error, len(names))
	if len(names) > 1 {
		var all sync.WaitGroup
		turns := make(chan struct{}, 32)
		for i, host := range names {
			turns <- struct{}{}
			all.Go(func() {
				_, failures[i] = outputOf(onEachHost(host, "--version"))
				<-turns
			})
		}
		all.Wait()
	}
	var reached []string
	for i, err := range failures {
		if err != nil {
			checks = append(checks, probe.Failed(name, err, fix))
		} else {
			reached = append(reached, names[i])
		}
	}
	if checks == nil {
		return []probe.Check{probe.Failed(name, first, fix)}
	} else if reached != nil {
		checks = append(checks, probe.Check{Name: name, OK: true, Detail: "only " + alloc.Fold(reached)})
	}
	return checks
}
