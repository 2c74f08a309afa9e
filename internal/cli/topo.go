package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/run/agent"
)

type topoOptions struct {
	json                         bool
	svg, topology, sysroot, host string
}

func topoCommand() *cobra.Command {
	var o topoOptions
	cmd := &cobra.Command{
		Use:   "topo",
		Short: "Show a machine, with logical and OS numbers side by side",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return o.show() },
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.json, "json", false, "print JSON")
	flags.StringVar(&o.svg, "svg", "", "also draw the machine into `FILE`")
	flags.StringVar(&o.topology, "topology", "",
		"show `T`: a file of JSON or hwloc's XML, or a description such as \"pack:2 core:8 pu:2\"")
	flags.StringVar(&o.sysroot, "sysroot", "", "read sys and proc under `DIR`")
	flags.StringVarP(&o.host, "host", "H", "", "show `HOST`")
	cmd.MarkFlagsMutuallyExclusive("topology", "sysroot", "host")
	return cmd
}

func (o topoOptions) show() error {
	t, err := o.read()
	if err != nil {
		return err
	}
	name := cmp.Or(o.host, system().Hostname)
	if source := o.topology + o.sysroot; source != "" {
		name = filepath.Base(source)
	}
	picture := render.OfMachine(name, t)
	if o.svg != "" {
		if err := writeSVG(o.svg, picture); err != nil {
			return err
		}
	}
	if o.json {
		return internal(render.WriteJSON(os.Stdout, t.Document()))
	}
	return internal(picture.WriteText(os.Stdout, streams().Terminal))
}

func (o topoOptions) read() (*topo.Topology, error) {
	switch {
	case o.topology != "":
		return topo.Load(o.topology)
	case o.sysroot != "":
		root := topo.Root{FS: os.DirFS(o.sysroot)}
		t, err := root.Topology()
		if err != nil {
			return nil, fmt.Errorf("--sysroot %s: %w", o.sysroot, err)
		}
		t.Devices = root.Devices(t.CPUs())
		return t, nil
	case o.host != "":
		job, err := readJob([]string{"muster", "topo"}, []string{"-H", o.host, "--display-topo"}, planningContext())
		if err != nil {
			return nil, err
		} else if len(job.Allocation.Hosts) > 1 {
			return nil, fmt.Errorf("-H %s: name one host; `muster plan -H LIST --display-topo` shows several", o.host)
		}
		machines, err := machinesOf(job)
		if err != nil {
			return nil, err
		}
		return machines[0].Topology, nil
	}
	machine, err := agent.Survey()
	if err == nil {
		agent.AddDevices(machine.Topology)
	}
	return machine.Topology, internal(err)
}
