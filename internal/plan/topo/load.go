package topo

import (
	"fmt"
	"os"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/textfile"
)

const writers = "`muster topo --json` or `lstopo machine.xml`"

// Load reads the value of --topology: a file of JSON or of hwloc's XML, or a synthetic description.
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
		return nil, fmt.Errorf("%w; a topology is a file from %s, or a description such as \"pack:2 core:8 pu:2\"",
			err, writers)
	}
	read := FromXML
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		read = FromJSON
	}
	t, err := read(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; write one with %s", source, err, writers)
	}
	return t, nil
}
