package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// text stores the argument as it is.
func text(field func(*parser) *string) func(*parser, []string) error {
	return func(p *parser, args []string) error {
		if args[0] == "" {
			return errors.New("the value is empty; is a shell variable unset?")
		}
		*field(p) = args[0]
		return nil
	}
}

// toggle turns a field on.
func toggle(field func(*parser) *bool) func(*parser, []string) error {
	return func(p *parser, _ []string) error {
		*field(p) = true
		return nil
	}
}

// count stores a positive number.
func count(field func(*parser) *int) func(*parser, []string) error {
	return func(p *parser, args []string) (err error) {
		*field(p), err = positive(args[0])
		return err
	}
}

// countFromZero stores a number that may be 0.
func countFromZero(field func(*parser) *int) func(*parser, []string) error {
	return func(p *parser, args []string) error {
		if args[0] == "0" {
			*field(p) = 0
			return nil
		}
		return count(field)(p, args)
	}
}

func positive(text string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	switch {
	case n > place.MaxRanks:
		return 0, fmt.Errorf("the limit is %d", place.MaxRanks)
	case err != nil || n < 1:
		return 0, errors.New("needs a positive whole number")
	}
	return n, nil
}

// duration stores a number of seconds, a time such as 5m, or one such as 1:30:00.
func duration(field func(*parser) *time.Duration) func(*parser, []string) error {
	return func(p *parser, args []string) error {
		d, err := time.ParseDuration(args[0])
		if seconds, ok := clockSeconds(args[0]); ok {
			d, err = time.Duration(seconds*float64(time.Second)), nil
		}
		if err != nil || d < 0 {
			return errors.New("needs a number of seconds, or a time such as 10m, 2h or 1:30:00")
		}
		*field(p) = d
		return nil
	}
}

// clockSeconds reads [[[DAYS:]HOURS:]MINUTES:]SECONDS.
func clockSeconds(text string) (total float64, ok bool) {
	units := []float64{1, 60, 60 * 60, 24 * 60 * 60}
	parts := strings.Split(text, ":")
	if len(parts) > len(units) {
		return 0, false
	}
	for i, part := range parts {
		n, err := strconv.ParseFloat(part, 64)
		if err != nil || n < 0 {
			return 0, false
		}
		total += n * units[len(parts)-1-i]
	}
	return total, total < 1e9
}

// abbreviationOf is oneOf, but also takes the start of just one choice, as Open MPI does.
func abbreviationOf(value, choices string) (string, error) {
	name, err := oneOf(value, choices)
	if err == nil || value == "" {
		return name, err
	}
	// 5.0 compares only as many letters as the shorter word has, so scripts also use these longer ones.
	for _, ending := range []string{"name", "-output", "s"} {
		if name, err := oneOf(strings.TrimSuffix(strings.ToLower(value), ending), choices); err == nil {
			return name, nil
		}
	}
	starting := slices.DeleteFunc(strings.Fields(choices),
		func(choice string) bool { return !strings.HasPrefix(choice, strings.ToLower(value)) })
	switch len(starting) {
	case 0:
		return "", err
	case 1:
		return starting[0], nil
	}
	return "", fmt.Errorf("%q could be any of %s; write it out", value, strings.Join(starting, ", "))
}

// oneOf returns the choice that value is, in any letter case.
func oneOf(value, choices string) (string, error) {
	list := strings.Fields(choices)
	if lower := strings.ToLower(value); slices.Contains(list, lower) {
		return lower, nil
	}
	return "", unknown(value, list)
}

func unknown(value string, choices []string) error {
	if near := words.Nearest(value, choices); near != "" {
		return fmt.Errorf("%q is unknown; did you mean %s?", value, near)
	}
	return fmt.Errorf("%q is unknown; use one of %s", value, strings.Join(choices, ", "))
}

func truth(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "true", "t", "yes", "y", "on", "enabled":
		return true, nil
	case "false", "f", "no", "n", "off", "disabled", "":
		return false, nil
	}
	n, err := strconv.Atoi(value)
	if err != nil {
		return false, errors.New("needs 1 or 0")
	}
	return n != 0, nil
}

// means makes an option a shorthand for another's value.
func means(set func(*parser, []string) error, value string) func(*parser, []string) error {
	return func(p *parser, _ []string) error { return set(p, []string{value}) }
}

// takesNoValue refuses an item such as "tag=false", which would otherwise turn tags on.
func takesNoValue(item string) error {
	return fmt.Errorf("%q takes no value; write the word alone, or leave it out", item)
}
