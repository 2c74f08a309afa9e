package cmdline

import (
	"fmt"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// cutLAMALevel takes one of LAMA's level letters off the front of text.
func cutLAMALevel(text string) (level topo.Level, rest string, err error) {
	for letter, level := range map[string]topo.Level{
		"n": topo.Machine, "b": topo.Machine, "s": topo.Package, "N": topo.NUMA, // a board is the whole host
		"L3": topo.L3, "L2": topo.L2, "L1": topo.L1, "c": topo.Core, "h": topo.Thread,
	} {
		if rest, ok := strings.CutPrefix(text, letter); ok {
			return level, rest, nil
		}
	}
	return 0, "", fmt.Errorf("cannot read %q; the levels are h, c, L1, L2, L3, s, N, b and n", text)
}

func setLAMALoops(p *parser, args []string) error {
	var loops []topo.Level
	var seen [topo.NumLevels]bool
	for rest := args[0]; rest != ""; {
		if after, isBoard := strings.CutPrefix(rest, "b"); isBoard {
			rest = after // a host has one board, so its loop runs once
			continue
		}
		level, after, err := cutLAMALevel(rest)
		if err != nil {
			return err
		} else if seen[level] {
			return fmt.Errorf("%s stands twice; name each level once", strings.TrimSuffix(rest, after))
		}
		seen[level], loops, rest = true, append(loops, level), after
	}
	for _, level := range []topo.Level{topo.Core, topo.Machine, topo.Thread} {
		if !seen[level] {
			loops = append(loops, level)
		}
	}
	p.Placement.LAMA.Loops = loops
	return nil
}

// lamaQuantity reads "2c" or "2:c".
func lamaQuantity(text string) (q place.Quantity, err error) {
	letters := strings.TrimLeft(text, "0123456789")
	var rest string
	if q.Count, err = positive(strings.TrimSuffix(text, letters)); err == nil {
		q.Level, rest, err = cutLAMALevel(strings.TrimPrefix(letters, ":"))
	}
	if err != nil || rest != "" {
		return q, fmt.Errorf("%q should be a count and one of h, c, L1, L2, L3, s, N, b or n, as in 1c or 1:c", text)
	}
	return q, nil
}

func setLAMALimits(p *parser, args []string) error {
	p.Placement.LAMA.Limits = nil
	for item := range strings.SplitSeq(args[0], ",") {
		q, err := lamaQuantity(item)
		if err != nil {
			return err
		}
		p.Placement.LAMA.Limits = append(p.Placement.LAMA.Limits, q)
	}
	return nil
}
