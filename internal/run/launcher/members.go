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

	usual, last *hostList // the command line's, and the last other, as the next is likely the same
}

// hostList is what some members' host flags come to.
type hostList struct {
	wish       alloc.Wish
	allocation *alloc.Allocation
	places     []int // of its hosts, among the ensemble's
}

// ReadEnsemble reads a command's ensemble. It checks every line, so that a typo shows before any job has run.
func ReadEnsemble(outer *plan.Job, resolve func(alloc.Wish) (*alloc.Allocation, error)) (*Ensemble, error) {
	members, err := cmdline.ReadEnsemble(outer.Command, outer.Context)
	if err != nil {
		return nil, err
	}
	e := &Ensemble{Ensemble: members, outer: outer, resolve: resolve, hosts: slices.Clone(outer.Allocation.Hosts),
		extra: map[string]int{}}
	if e.usual, err = e.newList(outer.Hosts, outer.Allocation); err != nil {
		return nil, err
	}
	e.last = e.usual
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
	list := e.usual
	if !reflect.DeepEqual(c.Hosts, list.wish) {
		list = e.last
	}
	if !reflect.DeepEqual(c.Hosts, list.wish) {
		a, err := e.resolve(c.Hosts)
		if err == nil {
			list, err = e.newList(c.Hosts, a)
		}
		if err != nil {
			return nil, err
		}
		e.last = list
	}
	return &fit.Request{Job: &plan.Job{Command: c, Allocation: list.allocation, Context: e.outer.Context},
		Hosts: list.places}, nil
}

func (e *Ensemble) newList(wish alloc.Wish, a *alloc.Allocation) (*hostList, error) {
	list := &hostList{wish: wish, allocation: new(*a)}
	list.allocation.Listed = false // the hosts that one job leaves idle are for the others
	seen := map[int]bool{}
	for _, h := range a.Hosts {
		i, err := e.find(h)
		if err != nil {
			return nil, err
		} else if seen[i] {
			return nil, fmt.Errorf("%s is a second name for %s; use one", h.Name, e.hosts[i].Name)
		}
		list.places, seen[i] = append(list.places, i), true
	}
	return list, nil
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
