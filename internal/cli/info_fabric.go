package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/run/clib"
	"github.com/muster-mpi/muster/internal/run/probe"
	"github.com/muster-mpi/muster/internal/wireup/fabrics"
)

// fabricCheck is there only for a host whose ranks would try libfabric.
const fabricCheck = "fabric"

// fabricChecks asks libfabric through the C library. If that is missing, it is built only where a job would use a fabric.
func fabricChecks(mayBuild bool) []probe.Check {
	root, wanted := os.DirFS("/"), comm.ProcessConfig().WantsFabric()
	present := fabrics.HasAdapter(root)
	checks := []probe.Check{adaptersCheck(comm.Adapters(root), present), lockedMemoryCheck(present)}
	tree, err := clib.Find()
	if err != nil && wanted && mayBuild {
		tree, err = clib.Ensure(context.Background(), os.Stderr)
	} else if err != nil {
		unasked := probe.Check{Name: "libfabric", OK: true, Detail: "its providers are listed once the C library is built, as by `muster cc`"}
		if checks = append(checks, unasked); wanted {
			checks = append(checks, probe.Check{Name: fabricCheck, OK: true, Detail: "not tried"})
		}
		return checks
	}
	var surveys []comm.FabricSurvey
	if err == nil {
		surveys, err = reportsOf[comm.FabricSurvey](exec.Command(tree.Probe()))
	}
	if err != nil {
		return append(checks, probe.Failed("libfabric", err, "it is asked through the C library, which `muster cc` builds"))
	}
	s := surveys[0]
	checks = append(checks, providersCheck(s))
	if cause, cure, _ := strings.Cut(s.Trouble, "; "); cause != "" {
		checks = append(checks, probe.Failed(fabricCheck, errors.New(cause), cure))
	} else if s.Chosen != "" {
		checks = append(checks, probe.Check{Name: fabricCheck, OK: true, Detail: s.Chosen + " has carried a packet"})
	}
	return checks
}

func adaptersCheck(adapters []comm.Adapter, present bool) probe.Check {
	c := probe.Check{Name: "RDMA devices", OK: true, Detail: "none"}
	if len(adapters) == 0 {
		return c
	}
	var list []string
	for _, a := range adapters {
		list = append(list, a.String())
	}
	if c.Detail = strings.Join(list, ", "); !present {
		return probe.Failed(c.Name, errors.New(c.Detail+", but no file in /dev/infiniband"),
			"load the module ib_uverbs, or give the container that folder")
	}
	return c
}

// lockedMemoryCheck shows the limit that ranks inherit.
func lockedMemoryCheck(matters bool) probe.Check {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) // it fails only for wrong arguments
	c := probe.Check{Name: "locked memory", OK: true, Detail: "unlimited"}
	if limit.Cur != unix.RLIM_INFINITY {
		c.Detail = render.Bytes(limit.Cur) + ", by `ulimit -l`"
	}
	if matters && limit.Cur < comm.AmpleLockedMemory {
		return probe.Failed(c.Name, errors.New(c.Detail), comm.MoreLockedMemory)
	}
	return c
}

// providersCheck takes a missing library as it is. Where that matters, the fabric's check fails.
func providersCheck(s comm.FabricSurvey) probe.Check {
	c := probe.Check{Name: "libfabric", OK: true, Detail: "not loaded: " + s.Missing}
	if s.Missing == "" {
		var list []string
		for _, p := range s.Providers {
			list = append(list, fmt.Sprintf("%s (%s)", p.Name, strings.Join(p.Domains, " ")))
		}
		c.Detail = fmt.Sprintf("%s, with the providers %s", s.Version, strings.Join(list, ", "))
	}
	return c
}

// transferCheck runs a job over the fabric, if any of the hosts would use one.
func transferCheck(hosts string, reports []infoReport) []probe.Check {
	const name = "fabric between hosts"
	if len(reports) < 2 || !slices.ContainsFunc(reports, func(r infoReport) bool {
		return slices.ContainsFunc(r.Checks, func(c probe.Check) bool { return c.Name == fabricCheck })
	}) {
		return nil
	}
	trials, err := reportsOf[core.Trial](onEachHost(hosts, probeErrand))
	var used []string
	for _, t := range trials {
		if used = append(used, t.Fabrics...); err == nil && t.Warnings != nil {
			err = errors.New(t.Warnings[0])
		}
	}
	if slices.Sort(used); err == nil && used[0] == "" {
		err = errors.New("some use TCP")
	}
	if err != nil {
		return []probe.Check{probe.Failed(name, err, "run `muster info` on those hosts; --fabric off does without")}
	}
	return []probe.Check{{Name: name, OK: true, Detail: fmt.Sprintf("each has read %s from every other, over %s",
		render.Bytes(core.TrialSize), strings.Join(slices.Compact(used), ", "))}}
}
