package render

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// Binding describes a CPU mask in Open MPI's notation, followed by the kernel's numbers:
//
//	socket 0[core 1[hwt 0-1]]: [../BB][../..] OS CPUs 1,5
func Binding(t *topo.Topology, cpus cpuset.Set) string {
	var names, kinds []string
	var masks [][]string
	previous := -1
	for number, c := range t.WithCPUs(topo.Core) {
		socket := max(t.Overlapping(topo.Package, c.CPUs).First(), 0)
		if socket != previous {
			masks, previous = append(masks, nil), socket
		}
		var threads []int
		mask := ""
		for cpu := range c.CPUs.All() {
			if cpus.Has(cpu) {
				threads, mask = append(threads, len(mask)), mask+"B"
			} else {
				mask += "."
			}
		}
		masks[len(masks)-1] = append(masks[len(masks)-1], mask)
		if threads != nil {
			names = append(names, fmt.Sprintf("socket %d[core %d[hwt %s]]", socket, number, Numbers(threads)))
		}
	}
	for _, kind := range t.Kinds {
		if both := kind.Intersect(cpus); !both.Empty() {
			kinds = append(kinds, fmt.Sprintf("%s: %v", t.KindOf(both.First()), both))
		}
	}
	text := strings.Join(names, ", ") + ": "
	for _, mask := range masks {
		text += "[" + strings.Join(mask, "/") + "]"
	}
	if text += " OS CPUs " + cpus.String(); kinds != nil {
		text += " (" + strings.Join(kinds, "; ") + ")"
	}
	return text
}

// BindingReport is the line of --report-bindings for a rank with a mask.
func BindingReport(h *place.PlacedHost, rank, pid int, bound bool, cpus cpuset.Set) string {
	text := "bound to " + Binding(h.Topology, cpus)
	if !bound {
		text = "is not bound (or bound to all available processors): OS CPUs " + cpus.String()
	}
	return fmt.Sprintf("[%s:%05d] MCW rank %d %s", words.Printable(h.Name), pid, rank, text)
}

// WriteReports prints what --explain and the --display flags ask for.
func WriteReports(w io.Writer, job *plan.Job, p *place.Plan, t Terminal) error {
	out := bufio.NewWriter(w)
	show := job.Show
	if show.Allocation {
		fmt.Fprintf(out, "ALLOCATED NODES, from %s\n", words.Printable(job.Allocation.Source))
		for _, h := range p.Hosts {
			fmt.Fprintf(out, "  %s: slots=%d max_slots=%d slots_inuse=%d\n",
				words.Printable(h.Name), h.Slots, h.MaxSlots, len(h.Ranks))
		}
	}
	if show.Machine {
		seen := map[*topo.Topology]bool{}
		for _, h := range p.Hosts {
			if !seen[h.Topology] {
				seen[h.Topology] = true
				_ = OfMachine(h.Name, h.Topology).WriteText(out, t) // Flush reports any error
			}
		}
	}
	if show.Map || show.DevelMap {
		writeMap(out, p, show.DevelMap)
	}
	if show.Explain {
		for _, r := range p.Reasons {
			fmt.Fprintf(out, "%-9s %s\n", r.Topic+":", words.Printable(r.Text))
		}
	}
	return out.Flush()
}

func writeMap(out io.Writer, p *place.Plan, detailed bool) {
	fmt.Fprintln(out, "JOB MAP")
	if detailed {
		fmt.Fprintf(out, "  Mapping policy: %v  Ranking policy: %v  Binding policy: %v\n",
			p.Mapping, p.Ranking, p.Binding)
	}
	type view struct {
		topology *topo.Topology
		cpus     cpuset.Set
	}
	bindings := map[view]string{}
	for _, h := range p.Hosts {
		if len(h.Ranks) > 0 {
			fmt.Fprintf(out, "  Data for node: %s\tNum slots: %d\tMax slots: %d\tNum procs: %d\n",
				words.Printable(h.Name), h.Slots, h.MaxSlots, len(h.Ranks))
		}
		for _, rank := range h.Ranks {
			r := p.Ranks[rank]
			v := view{h.Topology, r.CPUs}
			if bindings[v] == "" && !r.CPUs.Empty() {
				bindings[v] = Binding(h.Topology, r.CPUs)
			}
			local := ""
			if detailed {
				local = fmt.Sprintf(" Local rank: %d", r.LocalRank)
			}
			fmt.Fprintf(out, "    App: %d Process rank: %d%s Bound: %s\n",
				r.Program, rank, local, cmp.Or(bindings[v], "N/A"))
		}
	}
}

// WriteDiff prints what an upgrade would move.
func WriteDiff(w io.Writer, d *plan.Diff, t Terminal) error {
	out := bufio.NewWriter(w)
	if d.Refusal == nil && d.Moved == nil {
		fmt.Fprintf(out, "%v and %v place all %s alike.\n", d.From, d.To, words.Count(len(d.Before.Ranks), "rank"))
		return out.Flush()
	}
	show := func(release place.Compat, p *place.Plan) {
		fmt.Fprintf(out, "%s, ", t.styled("1", release.String()))
		_ = OfPlan(p).WriteText(out, t) // Flush reports any error
		fmt.Fprintln(out)
	}
	if show(d.From, d.Before); d.Refusal != nil {
		fmt.Fprintf(out, "%v refuses this job: %s\n", d.To, words.Printable(d.Refusal.Error()))
	} else {
		show(d.To, d.After)
		fmt.Fprintf(out, "%d of %s move:\n",
			len(d.Moved), words.Count(max(len(d.Before.Ranks), len(d.After.Ranks)), "rank"))
		const shown = 8
		for _, rank := range d.Moved[:min(len(d.Moved), shown)] {
			fmt.Fprintf(out, "  rank %d: %s -> %s\n", rank, where(d.Before, rank), where(d.After, rank))
		}
		if len(d.Moved) > shown {
			fmt.Fprintf(out, "  and %s\n", ranksNamed(d.Moved[shown:]))
		}
	}
	if d.Keep != nil {
		fmt.Fprintf(out, "To keep the placement under %v: %s\n", d.To, words.Shell(d.Keep...))
	} else {
		fmt.Fprintf(out, "No --map-by, --rank-by and --bind-to were found that keep the placement under %v.\n", d.To)
	}
	fmt.Fprintf(out, "To keep it under muster: --compat %s\n", d.From.Flag())
	return out.Flush()
}

func where(p *place.Plan, rank int) string {
	if rank >= len(p.Ranks) {
		return "absent"
	}
	r := p.Ranks[rank]
	if r.CPUs.Empty() {
		return words.Printable(p.Hosts[r.Host].Name) + " unbound"
	}
	return fmt.Sprintf("%s CPUs %v", words.Printable(p.Hosts[r.Host].Name), r.CPUs)
}
