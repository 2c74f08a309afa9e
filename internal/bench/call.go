package bench

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
)

// ErrUsage is wrapped by the error for a wrong name, flag or number of ranks.
var ErrUsage = errors.New("wrong benchmark call")

type usageError struct{ error }

func (usageError) Is(target error) bool { return target == ErrUsage }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// call is a benchmark as the command line asks for it, with its sizes narrowed.
type call struct {
	benchmark
	json       bool
	iterations int // 0 for the usual
}

const (
	flagHelp       = "the flags are --json, --min-size BYTES, --max-size BYTES and --iterations N"
	defaultMaxSize = 4 << 20
)

// parse checks a call for a job of so many ranks.
func parse(name string, args []string, ranks int) (call, error) {
	i := slices.Index(Names(), name)
	if i < 0 {
		return call{}, usagef("there is no benchmark %q; choose from %s", name, strings.Join(Names(), ", "))
	}
	c := call{benchmark: benchmarks()[i]}
	var asked span
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&c.json, "json", false, "")
	flags.IntVar(&asked.least, "min-size", min(1, c.sizes.most), "")
	flags.IntVar(&asked.most, "max-size", defaultMaxSize, "")
	flags.IntVar(&c.iterations, "iterations", 0, "")
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return c, usagef("%s", flagHelp)
	case err != nil:
		return c, usagef("%w; %s", err, flagHelp)
	case flags.NArg() > 0:
		return c, usagef("unexpected argument %q; %s", flags.Arg(0), flagHelp)
	case asked.least < 0 || asked.least > asked.most || asked.most > maxSize:
		return c, usagef("--min-size %d and --max-size %d must be in order, between 0 and %d", asked.least, asked.most, maxSize)
	case c.iterations < 0:
		return c, usagef("--iterations %d is negative", c.iterations)
	}
	if err := c.narrow(asked); err != nil {
		return c, err
	}
	return c, c.checkRanks(ranks)
}

// narrow keeps the sizes that were asked for, so that no row names a size that it did not measure.
func (c *call) narrow(asked span) error {
	own := c.sizes
	step := max(1, own.least)
	first := (max(asked.least, own.least) + step - 1) / step * step
	c.sizes = span{first, min(asked.most, own.most)}
	switch {
	case c.sizes.least <= c.sizes.most:
		return nil
	case own.least == own.most:
		return usagef("%s measures only a size of %d bytes; leave out --min-size and --max-size", c.name, own.least)
	}
	return usagef("%s has no size from %d to %d bytes: its sizes are %[4]d, %d, %d and so on", c.name, asked.least, asked.most, step, 2*step, 3*step)
}

func (b benchmark) checkRanks(n int) error {
	if n >= b.ranks.least && n <= b.ranks.most {
		return nil
	}
	needs := fmt.Sprint(b.ranks.least)
	if b.ranks.most > b.ranks.least {
		needs = "at least " + needs
	}
	return usagef("%s needs %s ranks, not %d: muster run -n %d muster bench %[1]s", b.name, needs, n, b.ranks.least)
}
