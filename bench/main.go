// Command bench measures muster beside the MPIs that are installed. It runs the
// contenders in turn, round after round, so that noise falls on all alike, and
// prints medians and our ratio to the best peer.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

type options struct {
	muster string // the binary
	work   string // a folder for what gets built
	chart  string
	rounds int
	only   *regexp.Regexp
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var o options
	flag.StringVar(&o.muster, "muster", "bin/muster", "the binary to measure")
	flag.IntVar(&o.rounds, "rounds", 5, "how often to run each contender")
	flag.StringVar(&o.chart, "chart", "", "draw the sizes suite into this `file`")
	before := flag.String("before", "", "compare with this earlier `binary` of muster, and not with the peers")
	only := flag.String("only", "", "measure only the rows that match this `pattern`")
	flag.Parse()
	if o.only, err = regexp.Compile(*only); err != nil {
		return err
	}
	if o.muster, err = filepath.Abs(o.muster); err != nil {
		return err
	}
	if o.work, err = os.MkdirTemp("", "muster-bench"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(o.work) }()
	suites := map[string]func(options, []contender) ([]row, error){
		"library": librarySuite, "sizes": sizesSuite, "launch": launchSuite, "hosts": hostsSuite, "files": filesSuite,
		"fabric": fabricSuite, "windows": windowsSuite,
	}
	if flag.NArg() == 0 || o.rounds < 1 {
		return errors.New("name a suite (library, sizes, windows, files, fabric, launch, hosts, profile or check), and give at least one round")
	}
	contenders := slices.Concat([]contender{ours(o.muster)}, installedPeers())
	if *before != "" {
		contenders = []contender{ours(o.muster), ours(*before)}
		contenders[1].name, contenders[1].own = "before", false
	}
	for _, name := range flag.Args() {
		if own := map[string]func(options) error{"profile": profileSuite, "check": checkSuite}[name]; own != nil {
			if err := own(o); err != nil {
				return err
			}
			continue
		} else if suites[name] == nil {
			return fmt.Errorf("unknown suite %q", name)
		}
		contenders := contenders
		switch name {
		case "library", "sizes":
			contenders = withOurC(contenders)
		case "fabric":
			contenders = overLibfabric(contenders)
		}
		rows, err := suites[name](o, contenders)
		if err != nil {
			return err
		}
		printTable(contenders, rows)
	}
	return nil
}
