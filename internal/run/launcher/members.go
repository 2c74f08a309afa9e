package launcher

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/fit"
	"github.com/muster-mpi/muster/internal/run/link"
)

// Ensemble is the jobs of an --ensemble file, and the hosts that they need between them.
// It keeps only their lines, and makes each job when its turn is near.
type Ensemble struct {
	*cmdline.Ensemble
	outer   *plan.Job
	resolve func(alloc.Wish) (*alloc.Allocation, error)
	hosts   []alloc.Host   // the command line's, then any that only lines name
	extra   map[string]int // the places of the latter
	survey  link.Survey

	wish       alloc.Wish // the last that was resolved, as the next is likely the same
	allocation *alloc.Allocation
}

// ReadEnsemble reads a command's ensemble. It checks every line, so that a typo shows before any job has run.
func ReadEnsemble(outer *plan.Job, resolve func(alloc.Wish) (*alloc.Allocation, error)) (*Ensemble, error) {
	members, err := cmdline.ReadEnsemble(outer.Command, outer.Context)
	if err != nil {
		return nil, err
	}
	e := &Ensemble{Ensemble: members, outer: outer, resolve: resolve, hosts: slices.Clone(outer.Allocation.Hosts), extra: map[string]int{}}
	for _, m := range e.Members {
		r, err := e.request(m)
		if err != nil {
			return nil, fmt.Errorf("%s%w", e.label(m), err)
		}
		e.survey.Devices = e.survey.Devices || r.Job.NeedsDevices()
		e.survey.Ledger = e.survey.Ledger || r.Job.Busy != cmdline.BusyIgnore
		e.survey.Executables = e.survey.Executables || sendsImages(r.Job)
	}
	return e, nil
}

func (e *Ensemble) label(m cmdline.Member) string {
	return fmt.Sprintf("%s:%d: ", e.outer.Many.Ensemble, m.Line)
}

func (e *Ensemble) request(m cmdline.Member) (*fit.Request, error) {
	c, err := e.Command(m)
	if err != nil {
		return nil, err
	}
	job := &plan.Job{Command: c, Allocation: e.outer.Allocation, Context: e.outer.Context}
	if !reflect.DeepEqual(c.Hosts, e.outer.Hosts) {
		if e.allocation == nil || !reflect.DeepEqual(c.Hosts, e.wish) {
			if e.allocation, err = e.resolve(c.Hosts); err != nil {
				return nil, err
			}
		}
		e.wish, job.Allocation = c.Hosts, e.allocation
	}
	r := &fit.Request{Job: job}
	for _, h := range job.Allocation.Hosts {
		i, err := e.find(h)
		if err != nil {
			return nil, err
		} else if slices.Contains(r.Hosts, i) {
			return nil, fmt.Errorf("%s is a second name for %s; use one", h.Name, e.hosts[i].Name)
		}
		r.Hosts = append(r.Hosts, i)
	}
	return r, nil
}

// find returns a host's place among the ensemble's. Lines may add hosts only if the command line names none.
func (e *Ensemble) find(h alloc.Host) (int, error) {
	if i, ok := e.outer.Allocation.Find(h.Name); ok {
		return i, nil
	}
	if NamesHosts(e.outer.Hosts) {
		return 0, fmt.Errorf("%s is not among the ensemble's hosts; add it to those on the command line", h.Name)
	}
	name := strings.ToLower(h.Name)
	if _, known := e.extra[name]; !known {
		h.Slots = 0 // a line's count is for that line alone
		e.extra[name], e.hosts = len(e.hosts), append(e.hosts, h)
	}
	return e.extra[name], nil
}

// NamesHosts reports whether a command's own flags name any hosts.
func NamesHosts(w alloc.Wish) bool {
	return w.Rankfile != "" || slices.ContainsFunc(w.Programs, func(l alloc.List) bool { return l != alloc.List{} })
}
