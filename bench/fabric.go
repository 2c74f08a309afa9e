package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	_ "embed"
)

//go:embed twin/bare.c
var bareSource []byte

//go:embed twin/peers.c
var peersSource []byte

// overLibfabric keeps muster and MPICH 5, and adds a bare loop. All use the libfabric that comes with that MPICH.
func overLibfabric(contenders []contender) []contender {
	contenders = slices.DeleteFunc(withOurC(contenders), func(c contender) bool { return !c.own && c.name != "MPICH 5" })
	return append(contenders, contender{name: "bare libfabric", floor: true})
}

func libfabricPath() string {
	return filepath.Join(os.Getenv("MUSTER_PEERS"), "mpich5/lib/libfabric.so.1")
}

// fabricEnv has all contenders use one provider between the ranks of a host.
func fabricEnv() []string {
	provider := cmp.Or(os.Getenv("MUSTER_FABRIC"), "tcp;ofi_rxm")
	return []string{
		"MUSTER_FABRIC=" + provider, "MUSTER_LIBFABRIC=" + libfabricPath(), "OMPI_MCA_btl=self,ofi",
		"MPIR_CVAR_NOLOCAL=1", "MPIR_CVAR_CH4_NETMOD=ofi", "FI_PROVIDER=" + provider, "FI_TCP_IFACE=lo",
	}
}

// fabricSuite times messages over libfabric, and weighs a rank.
func fabricSuite(o options, contenders []contender) (rows []row, err error) {
	if _, err := os.Stat(libfabricPath()); err != nil {
		return nil, errors.New("the suite fabric needs conda-forge's mpich5 under $MUSTER_PEERS; see .ci/install")
	}
	bare := len(contenders) - 1
	all, err := compile(o, contenders, "twin", twinSource)
	if err != nil {
		return nil, err
	}
	all[0], all[bare] = []string{filepath.Join(o.work, "muster"), "bench"}, []string{filepath.Join(o.work, "bare")}
	err = os.WriteFile(all[bare][0]+".c", bareSource, 0o600)
	for _, command := range [][]string{
		{"go", "build", "-tags", "fabric", "-o", all[0][0], "github.com/muster-mpi/muster/cmd/muster"},
		{"cc", "-O2", "-o", all[bare][0], all[bare][0] + ".c", libfabricPath(), "-Wl,-rpath," + filepath.Dir(libfabricPath())},
	} {
		if err == nil {
			_, err = execute(command, nil, io.Discard)
		}
	}
	if err != nil {
		return nil, err
	}
	for _, l := range []loop{
		{name: "libfabric latency, 8 B", benchmark: "latency", size: 8, iterations: 20_000, fabric: true},
		{name: "libfabric stream, 1 MiB", benchmark: "rate", size: mib, iterations: 1000, fabric: true},
	} {
		if !o.only.MatchString(l.name) {
			continue
		}
		found, err := measureByDistance([]row{newRow(l.name, "µs", len(contenders))}, o.rounds, flagTime, func(i int) ([]float64, error) {
			if i == bare {
				return l.figures(contenders[i], append(all[i], l.benchmark, strconv.Itoa(l.size), strconv.Itoa(l.iterations)))
			}
			return l.run(contenders[i], all[i], l.size)
		})
		if err != nil {
			return nil, err
		}
		rows = append(rows, found...)
	}
	memory, err := memoryRows(o, contenders)
	return append(rows, memory...), err
}

// memoryRows shows whether a rank pays for the size of its job, or for the peers that it talks to.
func memoryRows(o options, contenders []contender) (rows []row, err error) {
	all, err := compile(o, contenders, "peers", peersSource)
	if err != nil {
		return nil, err
	}
	for _, job := range []struct{ ranks, peers int }{{2, 1}, {32, 1}, {32, 8}, {32, 31}} {
		name := fmt.Sprintf("libfabric memory of a rank that talks to %d of %d", job.peers, job.ranks)
		if !o.only.MatchString(name) {
			continue
		}
		r, err := measure(newRow(name, "MiB", len(contenders)), 1, func(i int) (float64, error) {
			if all[i] == nil {
				return 0, errSkipped
			}
			var out bytes.Buffer
			if _, err := execute(contenders[i].launch(job.ranks, false, all[i][0], strconv.Itoa(job.peers)), fabricEnv(), &out); err != nil {
				return 0, err
			}
			return strconv.ParseFloat(strings.TrimSpace(out.String()), 64)
		})
		if err != nil {
			return nil, err
		}
		rows = append(rows, r)
	}
	return rows, nil
}
