package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
)

// Spawned is one program of a job that a rank asks for.
type Spawned struct {
	Ranks    int
	Hosts    string // names separated by commas; "" for any
	Policies cmdline.Policies
}

// Occupied is what a launch already takes up on a host.
type Occupied struct {
	Ranks int
	CPUs  cpuset.Set
	Lost  bool
}

// PlaceBeside plans a further job of a launch, on the slots and cores that are still free and inside the first
// job's envelope. Unless its first program says otherwise, it maps by slot and binds as the first job does.
func (j *Job) PlaceBeside(
	machines []Machine, first *place.Plan, occupied []Occupied, programs []Spawned,
) (*place.Plan, error) {
	own, _, err := j.Request(j.Allocation)
	if err != nil {
		return nil, err
	}
	req := place.Request{
		Mapping:       place.Mapping{By: place.BySlot, PE: own.Mapping.PE, Threads: own.Mapping.Threads},
		Oversubscribe: own.Oversubscribe, OnlySlots: own.OnlySlots,
		ThreadsAsCPUs: own.ThreadsAsCPUs, NoLocal: own.NoLocal, Memory: own.Memory,
		CPUSet: own.CPUSet, OSCPUSet: own.OSCPUSet, CPUKind: own.CPUKind,
	}
	if !own.Binding.List {
		req.Binding = own.Binding
	}
	policies := programs[0].Policies
	if policies == (cmdline.Policies{}) && own.Pinning != nil {
		req.Pinning, req.PinningMap = own.Pinning, own.PinningMap
	} else if policies == (cmdline.Policies{}) && own.Mapping.By == place.ByCycle && !first.ByWidth {
		req.Binding.Given = true // as Hydra's default is no binding
	}
	if req, err = policies.Apply(req); err != nil {
		return nil, err
	}
	if policies.BindTo == "" && req.Mapping.PE > 1 && req.Mapping.PE != own.Mapping.PE {
		req.Binding = place.Binding{Overload: own.Binding.Overload} // its own pe says how it is bound
	}
	width := j.Programs[0].Width
	if first.ByWidth && width.Threads > 0 && policies.MapBy == "" && policies.BindTo == "" {
		req.Mapping.By = place.DefaultMapper // any other would keep the width from counting
	}
	hosts := make([]place.Host, len(machines))
	for i := range hosts {
		hosts[i] = first.Hosts[i].Host
		hosts[i].Busy, hosts[i].Taken = machines[i].Busy.Union(occupied[i].CPUs), occupied[i].Ranks
	}
	for _, p := range programs {
		program := place.Program{Ranks: p.Ranks, Hosts: []place.Share{}, Width: width}
		for i := range hosts {
			if p.Hosts == "" && !occupied[i].Lost {
				program.Hosts = append(program.Hosts, place.Share{Host: i})
			}
		}
		for _, name := range strings.FieldsFunc(p.Hosts, func(r rune) bool { return r == ',' || r == ' ' }) {
			i, ok := j.Allocation.Find(name)
			if colon := strings.LastIndexByte(name, ':'); !ok && colon >= 0 { // a slot count follows
				i, ok = j.Allocation.Find(name[:colon])
			}
			if !ok || occupied[i].Lost {
				return nil, fmt.Errorf("%s is not among the launch's hosts; name it in -H or the hostfile", name)
			} else if share := (place.Share{Host: i}); !slices.Contains(program.Hosts, share) {
				program.Hosts = append(program.Hosts, share)
			}
		}
		req.Programs = append(req.Programs, program)
	}
	return place.Place(req, hosts)
}
