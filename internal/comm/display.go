package comm

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// ways is how a rank reaches the others.
type ways struct {
	Host      string
	Shared    int    // the other ranks of its host that it shares memory with
	Fabric    string // its provider and domain
	Protocol  string
	Unreached bool // some host has not answered over that
}

func (r *routes) ways() ways {
	w := ways{Host: r.place().Hostname, Unreached: len(r.unreached) > 0}
	for _, rank := range r.ranksOn(r.hosts[r.name.Rank]) {
		if rank != int(r.name.Rank) && r.sharesMemory(Process(rank)) {
			w.Shared++
		}
	}
	if r.card.works() {
		w.Fabric, w.Protocol = "libfabric "+r.card.String(), r.card.Protocol
	}
	return w
}

func (e *Engine) ways() ways {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.routes.ways()
}

// display has rank 0 list the transports, if --display-comm asks for that at a call. All ranks take part.
func (r *routes) display(call string, own func() ways) error {
	c, key := r.config, "muster.ways.4."+call
	if !slices.Contains(items(strings.ToLower(c.setting("ompi_display_comm", "hook_comm_method_display"))), strings.ToLower(call)) {
		return nil
	}
	if err := r.publish(key, own()); err != nil {
		return err
	}
	if r.name.Rank == 0 {
		all := make([]ways, r.size())
		for rank := range all {
			if err := r.fetch(rank, key, &all[rank]); err != nil {
				return err
			}
		}
		fmt.Fprintf(os.Stdout, "Transports at %s:\n%s", call, tabulate(all, r.hosts))
	}
	return c.Client.Fence() // so that the table comes before what the ranks print
}

// tabulate gives a row to each host's ranks that are alike.
func tabulate(all []ways, hosts []int32) string {
	type kind struct {
		host     int32
		protocol string
	}
	onHost, ofProtocol, ofKind := map[int32]int{}, map[string]int{}, map[kind]int{}
	for rank, w := range all {
		onHost[hosts[rank]]++
		ofProtocol[w.Protocol]++
		ofKind[kind{hosts[rank], w.Protocol}]++
	}
	type row struct{ host, within, between string }
	var rows []row
	ranks := map[row][]int{}
	for rank, w := range all {
		here, alike := onHost[hosts[rank]], ofKind[kind{hosts[rank], w.Protocol}]
		r := row{w.Host, w.toward(here-1, w.Shared, alike-1), w.toward(len(all)-here, 0, ofProtocol[w.Protocol]-alike)}
		if ranks[r] == nil {
			rows = append(rows, r)
		}
		ranks[r] = append(ranks[r], rank)
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "  host\tranks\twithin the host\tto other hosts\n")
	for _, r := range rows {
		_, list, _ := strings.Cut(stall.Ranks(ranks[r]), " ")
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", r.host, list, r.within, r.between)
	}
	_ = table.Flush() // a Builder does not fail
	return out.String()
}

// toward names the transports to some peers, of which some share memory with the rank, and some have its protocol.
func (w ways) toward(peers, sharers, alike int) string {
	var names []string
	if sharers > 0 {
		names = append(names, "shm")
	}
	fabric := sharers < peers && alike > 0 && w.Fabric != ""
	if fabric {
		names = append(names, w.Fabric)
	}
	if sharers < peers && (!fabric || alike < peers || w.Unreached) {
		names = append(names, "tcp")
	}
	if names == nil {
		return "-"
	}
	return strings.Join(names, ", or else ")
}
