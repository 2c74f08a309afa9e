// Package alloc works out a job's hosts and slots from host lists, hostfiles,
// rankfiles and the batch scheduler's allocation.
package alloc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/textfile"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// Wish is what the command line says about hosts.
type Wish struct {
	Programs        []List
	DefaultHostfile string
	Rankfile        string
	FaultGroups     string
	DefaultSlots    int // for a host without a count; 0 leaves it to placement
	PerHost         int // Hydra's -ppn, which overrides all counts

	Dialect       Dialect
	HydraHostfile bool // DefaultHostfile is HYDRA_HOST_FILE
	NoLocal       bool
	Order         Order
	RankMap       []Run
	OwnHosts      bool   // -rmk user: the scheduler names no hosts
	Direct        bool   // the hosts are not reached through the scheduler
	LocalOnly     string // the flag or setting that forbids reaching other hosts

	// Unplaced says that the user neither maps nor binds, so that the scheduler may.
	Unplaced bool
}

// List is one program's -H and --hostfile.
type List struct{ Names, Hostfile string }

// Allocation is the hosts of a job.
type Allocation struct {
	Batch    Batch
	Hosts    []Host
	Programs []place.Program // with their hosts, but no rank counts
	Rankfile place.Rankfile
	Source   string // where the hosts came from, in words
	// FaultGroups holds each host's groups, as line numbers of their file. It is nil if there are none.
	FaultGroups [][]int
	Warnings    []string
	Listed      bool                   // a flag names the hosts
	ByHydra     bool                   // Hydra's rules gave the slots, the programs' cycles and their rank counts
	Pinnings    map[int]*place.Pinning // by host, from binding= in a host file

	directory directory
}

// resolver builds an Allocation.
type resolver struct {
	System
	Allocation
	key      func(name string) string
	pool     []Host         // what relative names such as +n0 count in
	granted  map[string]int // index into Batch.Hosts, by key and by short name
	index    map[string]int // index into Hosts, by key
	sources  []string
	listFlag string // how a list of names is called in messages; "" for -H
}

// Resolve reads all sources. Under a scheduler, host lists only narrow the allocation.
func (s System) Resolve(w Wish) (*Allocation, error) {
	r := &resolver{System: s, key: s.keys(), granted: map[string]int{}, index: map[string]int{}}
	r.Listed = slices.ContainsFunc(w.Programs, func(l List) bool { return l != List{} })
	if w.Dialect == Hydra {
		r.listFlag = "-hosts"
	}
	var err error
	// Under -rmk user, a list of the job's own hosts is still started through the scheduler.
	if !w.OwnHosts || !w.Direct && (r.Listed || w.HydraHostfile) {
		if r.Batch, err = s.DetectBatch(); err != nil {
			return nil, err
		}
	}
	if r.pool = r.Batch.Hosts; r.pool != nil {
		job := strings.TrimSpace(string(r.Batch.Scheduler) + " job " + r.Batch.ID)
		r.sources = []string{fmt.Sprintf("%s (%s)", job, r.Batch.Source)}
	}
	for i, h := range slices.Backward(r.Batch.Hosts) {
		r.granted[shortName(h.Name)] = i
	}
	for i, h := range r.Batch.Hosts {
		r.granted[r.key(h.Name)] = i
	}
	if err := r.addPrograms(w); err != nil {
		return nil, err
	}
	if w.Rankfile != "" {
		if err := r.addRankfile(w.Rankfile); err != nil {
			return nil, err
		}
	} else if w.Unplaced && !r.Listed && !r.ByHydra && r.Batch.Scheduler == LSF {
		r.addLSFAffinity()
	}
	if r.Hosts == nil {
		r.add(Host{Name: s.Hostname}, false)
	}
	if r.sources == nil {
		r.sources = []string{"this machine, as no host list or scheduler names any"}
	}
	for i := range r.Hosts {
		h := &r.Hosts[i]
		if r.ByHydra {
			break
		} else if w.PerHost > 0 && r.Batch.Hosts != nil {
			h.Slots = min(h.Slots, w.PerHost)
		} else {
			h.Slots = cmp.Or(w.PerHost, h.Slots, w.DefaultSlots)
		}
	}
	r.Source = strings.Join(slices.Compact(r.sources), ", narrowed by ")
	if r.Batch.Hosts == nil {
		r.Source = words.List(slices.Compact(r.sources))
	}
	if other := slices.IndexFunc(r.Hosts, func(h Host) bool { return !h.Local }); other >= 0 && w.LocalOnly != "" {
		return nil, fmt.Errorf("the job has other hosts, such as %s, but %s forbids reaching them; leave it out, "+
			"or stay on this host with -rmk user and no host list", r.Hosts[other].Name, w.LocalOnly)
	}
	r.directory = newDirectory(r.Hosts, r.key)
	if r.ByHydra {
		r.Source += ", by Hydra's rules"
	}
	if w.FaultGroups != "" {
		err = r.readFaultGroups(w.FaultGroups)
	}
	return &r.Allocation, err
}

// add enters a host into the job, or adds to its slots, and returns its index.
func (r *resolver) add(h Host, sum bool) int {
	key := r.key(h.Name)
	i, known := r.index[key]
	switch {
	case !known:
		h.Local = key == ""
		i, r.index[key], r.Hosts = len(r.Hosts), len(r.Hosts), append(r.Hosts, h)
	case sum:
		r.Hosts[i].Slots += h.Slots
	default:
		r.Hosts[i].Slots = max(r.Hosts[i].Slots, h.Slots)
	}
	if r.Batch.Hosts != nil {
		grant := r.Batch.Hosts[r.granted[key]]
		r.Hosts[i].Slots, r.Hosts[i].Index = min(cmp.Or(r.Hosts[i].Slots, grant.Slots), grant.Slots), grant.Index
	}
	return i
}

// readLists returns each program's mentions, or none for a program that names no hosts.
func (r *resolver) readLists(w Wish) (lists [][]mention, err error) {
	lists = make([][]mention, len(w.Programs))
	for i, list := range w.Programs {
		if list != (List{}) {
			if lists[i], err = r.read(list); err != nil {
				return nil, err
			}
		}
	}
	switch {
	case lists[0] != nil || w.DefaultHostfile == "":
	case r.pool == nil:
		lists[0], err = r.read(List{Hostfile: w.DefaultHostfile})
	case w.HydraHostfile && w.Dialect == Hydra: // there it comes before the scheduler
		sources := r.sources
		if lists[0], err = r.read(List{Hostfile: w.DefaultHostfile}); err != nil {
			r.Warnings = append(r.Warnings, fmt.Sprintf("HYDRA_HOST_FILE is left aside: %v", err))
			r.sources, err = sources, nil
		}
	}
	return lists, err
}

func (r *resolver) addPrograms(w Wish) error {
	r.Programs = make([]place.Program, len(w.Programs))
	lists, err := r.readLists(w)
	if err != nil {
		return err
	}
	if r.ByHydra = followsHydra(w, lists); r.ByHydra {
		return r.addCycles(w, lists)
	} else if w.Order != AsListed || w.RankMap != nil {
		return errors.New("-order-nodes and -rankmap are Hydra's, so they cannot go with -H, " +
			"slots= or a mapping of Open MPI's")
	}
	// A program that names no hosts may use all of the job's, and shares the first one's sequence.
	if lists[0] == nil {
		for _, h := range r.pool {
			r.Programs[0].Sequence = append(r.Programs[0].Sequence, slices.Repeat([]int{r.add(h, false)}, h.Slots)...)
		}
	}
	for i, mentions := range lists {
		p := &r.Programs[i]
		if mentions == nil {
			p.Sequence = r.Programs[0].Sequence
			continue
		}
		hosts, err := merge(mentions, r.key)
		if err != nil {
			return err
		}
		if r.Hosts == nil {
			r.Hosts, r.index = make([]Host, 0, len(hosts)), make(map[string]int, len(hosts))
		}
		for _, h := range hosts {
			p.Hosts = append(p.Hosts, place.Share{Host: r.add(h, w.Programs[i].Names != ""), Slots: h.Slots})
			if w.PerHost > 0 {
				p.Hosts[len(p.Hosts)-1].Slots = 0
			}
		}
		for _, m := range mentions {
			p.Sequence = append(p.Sequence, r.index[r.key(m.Name)])
			r.notePinning(p.Sequence[len(p.Sequence)-1], m)
		}
	}
	return nil
}

// read returns a list's mentions, with relative names, exclusions and the scheduler's spellings applied.
func (r *resolver) read(list List) (mentions []mention, err error) {
	pool := r.pool
	if list.Hostfile != "" {
		text, err := textfile.Read(list.Hostfile)
		if err != nil {
			return nil, fmt.Errorf("hostfile: %w", err)
		}
		if mentions, err = parseHostfile(list.Hostfile, text); err != nil {
			return nil, err
		}
		r.sources = append(r.sources, "the hostfile "+list.Hostfile)
		if mentions, err = r.settle(mentions, pool); err != nil || list.Names == "" {
			return mentions, err
		}
		if pool, err = merge(mentions, r.key); err != nil {
			return nil, err
		}
	}
	if mentions, err = parseDashH(list.Names, cmp.Or(r.listFlag, "-H")); err != nil {
		return nil, err
	}
	r.sources = append(r.sources, cmp.Or(r.listFlag, "-H"))
	if mentions, err = r.settle(mentions, pool); err == nil && list.Hostfile != "" {
		r.warnOfStrangers(mentions, pool, list.Hostfile)
	}
	return mentions, err
}

// warnOfStrangers tells when a list of names does more than choose among a hostfile's.
func (r *resolver) warnOfStrangers(mentions []mention, inFile []Host, path string) {
	known := map[string]bool{}
	for _, h := range inFile {
		known[r.key(h.Name)] = true
	}
	if i := slices.IndexFunc(mentions, func(m mention) bool { return !known[r.key(m.Name)] }); i >= 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s overrides the hostfile %s, which lacks %s",
			cmp.Or(r.listFlag, "-H"), path, mentions[i].Name))
	}
}

func (r *resolver) settle(mentions []mention, pool []Host) ([]mention, error) {
	excluded := map[string]bool{}
	logins := map[string]Host{}
	for _, h := range pool {
		logins[r.key(h.Name)] = h
	}
	kept := make([]mention, 0, len(mentions))
	var empty []string
	for _, m := range mentions {
		if err := r.canonical(&m, pool); err != nil {
			return nil, err
		}
		if pool != nil {
			login := logins[r.key(m.Name)]
			m.User, m.Port = cmp.Or(m.User, login.User), cmp.Or(m.Port, login.Port)
		}
		if m.excluded {
			excluded[r.key(m.Name)] = true
		} else if m.empty {
			empty = append(empty, r.key(m.Name))
		} else {
			kept = append(kept, m)
		}
	}
	if len(kept) == 0 {
		for _, key := range empty {
			excluded[key] = true
		}
		for _, h := range pool { // exclusions alone apply to the whole pool
			kept = append(kept, mention{Host: h})
		}
	}
	if len(excluded) > 0 {
		kept = slices.DeleteFunc(kept, func(m mention) bool { return excluded[r.key(m.Name)] })
	}
	if len(kept) == 0 {
		return nil, fmt.Errorf("%s: the exclusions leave no host", mentions[0].where)
	}
	return kept, nil
}

// canonical replaces a relative name, and under a scheduler takes the scheduler's spelling.
func (r *resolver) canonical(m *mention, pool []Host) error {
	if relative, ok := strings.CutPrefix(m.Name, "+"); ok {
		i, err := strconv.Atoi(strings.TrimPrefix(strings.ToLower(relative), "n"))
		if err != nil || i < 0 || i >= len(pool) {
			return fmt.Errorf("%s: %s is no host of the allocation or host list, which has %s; the first is +n0",
				m.where, m.Name, words.Count(len(pool), "host"))
		}
		m.Name = pool[i].Name
	}
	if r.Batch.Hosts == nil {
		return nil
	}
	i, ok := r.granted[r.key(m.Name)]
	if !ok {
		i, ok = r.granted[shortName(m.Name)]
	}
	if !ok {
		var names []string
		for _, h := range r.Batch.Hosts {
			names = append(names, h.Name)
		}
		return fmt.Errorf("%s: %s is not among this %s job's hosts, which are %.200s",
			m.where, m.Name, r.Batch.Scheduler, Fold(names))
	}
	m.Name = r.Batch.Hosts[i].Name
	return nil
}

func (r *resolver) addRankfile(path string) error {
	text, err := textfile.Read(path)
	if err != nil {
		return fmt.Errorf("rankfile: %w", err)
	}
	lines, err := parseRankfile(path, text)
	if err != nil {
		return err
	}
	listed := r.Hosts
	if listed == nil {
		r.sources = append(r.sources, "the rankfile "+path)
	}
	r.Rankfile.Path, r.directory = path, newDirectory(listed, r.key)
	for _, line := range lines {
		pool := listed
		if pool == nil {
			pool = []Host{{Name: r.Hostname}}
		}
		if err := r.canonical(&line.mention, pool); err != nil {
			return err
		}
		host, known := r.index[r.key(line.Name)]
		if listed != nil && !known {
			host, known = r.directory.findAlone(line.Name)
		}
		if listed == nil {
			line.mention.Slots = 1
			host = r.add(line.mention.Host, true)
		} else if !known {
			return fmt.Errorf("%s: %s is not in the host list; add it there, or leave the list out",
				line.where, line.Name)
		}
		line.RankfileLine.Host = host
		r.Rankfile.Ranks = append(r.Rankfile.Ranks, line.RankfileLine)
	}
	return nil
}
