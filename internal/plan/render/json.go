package render

import (
	"bufio"
	"encoding/json"
	"io"
	"strconv"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
)

// quote returns the JSON of a value that cannot fail to have one.
func quote[T string | []string](value T) []byte {
	text, _ := json.Marshal(value)
	return text
}

// WritePlanJSON prints a plan, one rank a line. It is written by hand so that
// a million ranks need neither the memory nor the time of encoding/json.
func WritePlanJSON(w io.Writer, p *place.Plan) error {
	out := bufio.NewWriterSize(w, 1<<16)
	hosts := make([][]byte, len(p.Hosts))
	for i, h := range p.Hosts {
		hosts[i] = quote(h.Name)
	}
	lists := map[cpuset.Set]string{}
	line := []byte(`{"ranks": [`)
	for rank, r := range p.Ranks {
		if _, ok := lists[r.CPUs]; !ok {
			lists[r.CPUs] = r.CPUs.String()
		}
		if rank > 0 {
			line = append(line, ',')
		}
		line = strconv.AppendInt(append(line, "\n  {\"rank\": "...), int64(rank), 10)
		line = strconv.AppendInt(append(line, `, "app": `...), int64(r.Program), 10)
		line = append(append(line, `, "host": `...), hosts[r.Host]...)
		line = strconv.AppendInt(append(line, `, "local_rank": `...), int64(r.LocalRank), 10)
		line = append(append(append(line, `, "cpus": "`...), lists[r.CPUs]...), '"')
		if p.Memory != "" {
			line = append(append(line, `, "mem_nodes": `...), quote(p.MemoryNodes(rank).String())...)
		}
		if a, ok := p.GPUs[rank]; ok {
			line = append(append(line, `, "gpus": `...), quote(a.IDs)...)
			line = append(append(line, `, "nic": `...), quote(a.NIC)...)
		}
		if _, err := out.Write(append(line, '}')); err != nil {
			return err
		}
		line = line[:0]
	}
	if _, err := out.WriteString("\n]}\n"); err != nil {
		return err
	}
	return out.Flush()
}

// WriteJSON prints a value, indented.
func WriteJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
