package topo

import (
	"fmt"
	"os"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/textfile"
)

// Load reads the value of --topology: an hwloc XML file or a synthetic description.
func Load(source string) (*Topology, error) {
	if _, err := os.Stat(source); err != nil && strings.Contains(source, ":") && !strings.Contains(source, "/") {
		t, err := Synthetic(source)
		if err != nil {
			return nil, fmt.Errorf("topology %q: %w", source, err)
		}
		return t, nil
	}
	text, err := textfile.Read(source)
	if err != nil {
		return nil, fmt.Errorf("%w; a topology is a file from `lstopo machine.xml`, or a description such as \"pack:2 core:8 pu:2\"", err)
	}
	t, err := FromXML(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; write one with `lstopo machine.xml`", source, err)
	}
	return t, nil
}
