package place

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// batch is one program while it is mapped.
type batch struct {
	Program
	index int32
	hosts []*host
	left  int // ranks still to map
}

// mapRanks gives each rank a host and one of that host's targets, program by program.
func (j *job) mapRanks() error {
	if err := j.setTargets(); err != nil {
		return err
	}
	mapper := map[Mapper]func(*batch) error{
		BySlot: j.mapBySlot, ByLevel: j.mapBySlot, ByCPUList: j.mapBySlot, ByDistance: j.mapBySlot,
		ByNode: j.mapByNode, ByPattern: j.mapByPattern, BySequence: j.mapBySequence, ByCycle: j.mapByCycle,
		ByRankfile: j.mapByRankfile, ByGPU: j.mapByGPU, ByLAMA: j.mapByLAMA, ByFaultGroup: j.mapAcrossFaultGroups,
	}[j.Mapping.By]
	switch {
	case j.spread:
		mapper = j.mapByWidth
	case j.Mapping.Span && j.Mapping.By == ByDistance:
		mapper = j.mapByNode
	case j.Mapping.Span && j.Mapping.By == ByLevel && j.rules.dealsInRounds:
		mapper = j.mapSpanInRounds
	case j.Mapping.Span && j.Mapping.By == ByLevel:
		mapper = j.mapSpanEvenly
	}
	for i, p := range j.Programs {
		hosts, err := j.hostsOf(p)
		if err != nil {
			return err
		}
		b := &batch{Program: p, index: int32(i), hosts: hosts, left: p.Ranks}
		if err := j.checkSlots(b); err != nil {
			return err
		}
		j.procs = slices.Grow(j.procs, p.Ranks)
		if j.rules.native && j.Mapping.By == ByNode {
			j.resumeRound(b)
		} else if i > 0 {
			j.resume(b)
		}
		if j.rules.firstFit {
			j.startFirstFit(b)
		}
		if err := mapper(b); err != nil {
			return err
		}
		if b.left > 0 {
			return j.outOfRoom(b)
		}
	}
	return nil
}

// resumeRound turns the list of hosts to start after the last rank's, so that programs share one round.
func (j *job) resumeRound(b *batch) {
	last := -1
	if len(j.procs) > 0 {
		last = int(j.procs[len(j.procs)-1].host)
	} else if before := j.stage.before; before != nil {
		last = before.Ranks[len(before.Ranks)-1].Host
	}
	if !b.ownList {
		start := slices.IndexFunc(b.hosts, func(h *host) bool { return int(h.index) == last }) + 1
		b.hosts = slices.Concat(b.hosts[start:], b.hosts[:start])
		j.rounds[int(b.index)] = slices.Clone(b.hosts)
	}
	if !j.Oversubscribe {
		b.hosts = slices.DeleteFunc(b.hosts, func(h *host) bool { return h.room == 0 })
	}
}

// resume orders the hosts for a later program. Full hosts are left out, or under
// oversubscription the list is turned to start at one with a slot, else the least overfull.
func (j *job) resume(b *batch) {
	if j.Mapping.namesHosts() || j.Mapping.By == ByLAMA {
		return
	}
	if !j.Oversubscribe {
		b.hosts = slices.DeleteFunc(b.hosts, func(h *host) bool { return h.room == 0 })
	}
	start := max(slices.Index(b.hosts, j.bookmark), 0)
	excess := func(i int) int { return len(b.hosts[i].procs) - b.hosts[i].Slots }
	best := start
	for step := 1; step < len(b.hosts) && excess(best) >= 0; step++ {
		if i := (start + step) % len(b.hosts); excess(i) <= excess(best) {
			best = i
		}
	}
	if excess(best) < excess(start) {
		start = best
	}
	b.hosts = slices.Concat(b.hosts[start:], b.hosts[:start])
	j.bookmark = b.hosts[0]
}

// setTargets lists the objects that each host's ranks are dealt round.
func (j *job) setTargets() error {
	m := j.Mapping
	shared := map[*shape][]cpuset.Set{}
	for _, h := range j.hosts {
		var err error
		switch {
		case m.By == ByGPU:
			h.targets = j.gpuTargets(h)
		case shared[h.shape] != nil:
			h.targets = shared[h.shape]
		case m.By == ByDistance:
			h.targets, err = j.distanceTargets(h)
		case m.By == ByLAMA:
			h.targets = cpusOf(h.shape.objects[topo.Thread])
		default:
			h.targets = cpusOf(h.shape.objects[m.Level])
		}
		if err != nil {
			return err
		}
		shared[h.shape] = h.targets
	}
	return nil
}

func cpusOf(objects []topo.Object) []cpuset.Set {
	sets := make([]cpuset.Set, len(objects))
	for i, o := range objects {
		sets[i] = o.CPUs
	}
	return sets
}

func (j *job) checkSlots(b *batch) error {
	room := sum(b.hosts, func(h *host) int { return h.room })
	if b.left <= room || j.Oversubscribe || j.Mapping.namesHosts() {
		return nil
	}
	need, free := fmt.Sprintf("%d ranks need %[1]d slots", j.size()), strconv.Itoa(room)
	if j.size() == 1 {
		need = "1 rank needs a slot"
	}
	if room == 0 {
		free = "none free"
	}
	if h := b.hosts[0]; len(b.hosts) == 1 && !h.envelope.Empty() && h.Slots == h.shape.numCPUs() {
		return fmt.Errorf("%d ranks need %s; %s leaves %d on %s",
			j.size(), words.Count(j.size(), j.cpu.Noun()), j.envelopeFlags(), h.Slots, h.Name)
	} else if len(j.Programs) > 1 {
		return fmt.Errorf("program %d needs %s, but its hosts have %d left",
			j.stage.firstProgram()+int(b.index)+1, words.Count(b.left, "slot"), room)
	} else if len(b.hosts) == 1 {
		return fmt.Errorf("%s, but %s has %s", need, h.Name, free)
	}
	return fmt.Errorf("%s, but the %d hosts have %s", need, len(b.hosts), free)
}

func (j *job) outOfRoom(b *batch) error {
	limit, cpus := 0, 0
	for _, h := range b.hosts {
		limit += h.MaxSlots
		cpus += h.shape.numCPUs()
	}
	if !slices.ContainsFunc(b.hosts, func(h *host) bool { return !h.full() }) {
		return fmt.Errorf("%d ranks are more than the %d that the hosts' max_slots allow", j.size(), limit)
	}
	return fmt.Errorf("only %d of %d ranks find a slot and %s with --map-by %v; the hosts have %s",
		len(j.procs), j.size(), words.Count(max(j.Mapping.PE, 1), "free "+j.cpu.Noun()), j.Mapping,
		words.Count(cpus, j.cpu.Noun()))
}

// put maps one rank to a target. It fails if the host is at its limit or, under
// first-fit binding, if the target has no CPUs left.
func (j *job) put(b *batch, h *host, target int) bool {
	p := proc{program: b.index, host: h.index, object: int32(target)}
	if h.full() {
		return false
	}
	if j.bindsWhileMapping(h) {
		if p.cpus = j.bindFirstFit(h, h.targets[target]); p.cpus.Empty() && !j.mayStayUnbound(h) {
			return false
		}
	}
	h.procs = append(h.procs, int32(len(j.procs)))
	j.procs = append(j.procs, p)
	h.room--
	h.threads += max(b.Width.Threads, 1)
	b.left--
	return true
}

// deal maps one rank to the next target of a host that takes it.
func (j *job) deal(b *batch, h *host) bool {
	for range h.targets {
		target := h.next
		h.next = (h.next + 1) % len(h.targets)
		if j.put(b, h, target) {
			return true
		}
	}
	return false
}

// inRounds offers one rank to each host in turn, until none takes any more.
func inRounds(b *batch, offer func(*host) bool) {
	for open := slices.Clone(b.hosts); b.left > 0 && len(open) > 0; {
		open = slices.DeleteFunc(open, func(h *host) bool { return b.left == 0 || !offer(h) })
	}
}

// spill deals the ranks that found no slot, if that is allowed.
func (j *job) spill(b *batch) {
	if j.Oversubscribe {
		inRounds(b, func(h *host) bool { return j.deal(b, h) })
	}
}
