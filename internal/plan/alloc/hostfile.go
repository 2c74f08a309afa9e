package alloc

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/textfile"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// Host is a machine as a host list or a scheduler names it.
type Host struct {
	Name     string // exactly as written
	User     string // for ssh; "" for the default
	Port     int    // for ssh; 0 for the default
	Slots    int    // 0 if not given
	MaxSlots int
	Local    bool
	// Index is the scheduler's own number for the host: its group in a Slurm
	// heterogeneous job, its first line in a PBS node file, or its Flux broker rank.
	Index int
}

// mention is one naming of a host in a list.
type mention struct {
	Host
	where    string // for messages
	declared bool   // the count was written as slots=N, which may happen only once
	excluded bool   // ^host, or slots=0
	empty    bool   // host:0
	openMPI  bool   // it has a key or a sign that only Open MPI knows
	pinning  *place.Pinning
}

// parseName reads "[user@]host[:slots]", where host may hold ranges or be an IPv6 address.
func parseName(text, where string) ([]mention, error) {
	m := mention{where: where}
	text, m.excluded = strings.CutPrefix(strings.TrimPrefix(text, "!"), "^")
	m.openMPI = m.excluded
	if user, host, ok := strings.Cut(text, "@"); ok {
		m.User, text = user, host
	}
	if i := strings.LastIndexByte(text, ':'); i >= 0 && !isAddress(text) {
		if count := text[i+1:]; count == "*" || count == "auto" {
			m.Slots, m.openMPI = -1, true // the default, even in -H
		} else if count == "0" {
			m.empty = true
		} else if err := parseCount(&m.Slots, count); err != nil {
			return nil, fmt.Errorf("%s: the slot count in %q %w", where, text, err)
		}
		text = text[:i]
	}
	if text == "" || strings.ContainsFunc(text+m.User, unicode.IsControl) || strings.Contains(text, "=") {
		return nil, fmt.Errorf("%s: %q is not a host name", where, text)
	}
	names := []string{strings.Trim(text, "[]")}
	if !isAddress(text) {
		var err error
		if names, err = Expand(text); err != nil {
			return nil, fmt.Errorf("%s: %w", where, err)
		}
	}
	mentions := make([]mention, len(names))
	for i, name := range names {
		m.Name = name
		mentions[i] = m
	}
	return mentions, nil
}

func parseCount(to *int, text string) error { return parseUpTo(place.MaxRanks, to, text) }

func parseUpTo(most int, to *int, text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		return fmt.Errorf("must be a number from 1 to %d", most)
	}
	*to = n
	return nil
}

// parseDashH reads the value of -H, where each mention is a slot unless it has a count.
func parseDashH(list, flag string) (mentions []mention, err error) {
	for _, item := range splitOutsideBrackets(list) {
		more, err := parseName(item, flag)
		if err != nil {
			return nil, err
		}
		if mentions = append(mentions, more...); len(mentions) > MaxHosts {
			return nil, fmt.Errorf("%s names more than the limit of %d hosts", flag, MaxHosts)
		}
	}
	if mentions == nil {
		return nil, fmt.Errorf("%s names no host; write %[1]s host1,host2", flag)
	}
	for i := range mentions {
		mentions[i].Slots = cmp.Or(mentions[i].Slots, 1)
	}
	return mentions, nil
}

// parseHostfile reads Open MPI's "host slots=N" and Hydra's "host:N".
func parseHostfile(path, text string) (mentions []mention, err error) {
	for _, line := range textfile.Lines(text) {
		where, fields := fmt.Sprintf("%s:%d", path, line.Number), line.Fields()
		more, err := parseName(fields[0], where)
		if err != nil {
			return nil, err
		}
		for i := range more {
			for _, field := range fields[1:] {
				if err := more[i].set(field); err != nil {
					return nil, fmt.Errorf("%s: %w", where, err)
				}
			}
		}
		if mentions = append(mentions, more...); len(mentions) > MaxHosts {
			return nil, fmt.Errorf("%s names more than the limit of %d hosts", path, MaxHosts)
		}
	}
	if mentions == nil {
		return nil, fmt.Errorf("%s names no host; write one a line, such as \"node1 slots=4\"", path)
	}
	return mentions, nil
}

func (m *mention) set(field string) (err error) {
	key, value, ok := strings.Cut(field, "=")
	if !ok {
		return fmt.Errorf("unexpected %q after the host name; write one host a line, such as \"%s slots=4\"",
			field, m.Name)
	}
	switch strings.ReplaceAll(strings.ToLower(key), "-", "_") {
	case "slots", "slot", "cpu", "cpus", "count":
		if m.openMPI = true; value == "0" { // the usual way to keep ranks off a head node
			m.excluded = true
			return nil
		}
		m.declared, err = true, parseCount(&m.Slots, value)
	case "max_slots", "slots_max", "max_cpu", "cpu_max", "max_count", "count_max":
		m.openMPI, err = true, parseCount(&m.MaxSlots, value)
	case "binding":
		if m.pinning, err = place.ParsePinning(value); err != nil {
			return fmt.Errorf("binding=%.80s: %w", value, err)
		}
	case "ifhn":
		return errors.New("ifhn= is not read; name the interface with -iface, " +
			"or list the hosts by their addresses on it")
	case "port":
		err = parseUpTo(math.MaxUint16, &m.Port, value)
	case "user", "username", "user_name":
		m.User = value
	default:
		known := []string{"slots", "max_slots", "user", "port", "binding"}
		if near := words.Nearest(key, known); near != "" {
			return fmt.Errorf("unknown key %q; did you mean %s=%s?", key, near, value)
		}
		return fmt.Errorf("unknown key %q; the keys are %s", key, words.List(known))
	}
	if err != nil {
		return fmt.Errorf("%s %w, not %q", key, err, value)
	}
	return nil
}

// merge sums up the mentions of each host, in order of first mention. A name
// that repeats has a slot for each time. key tells which names are one host.
func merge(mentions []mention, key func(string) string) ([]Host, error) {
	type tally struct {
		bare       int
		declaredAt string
	}
	hosts, tallies := make([]Host, 0, len(mentions)), make([]tally, len(mentions))
	seen := make(map[string]int, len(mentions))
	for _, m := range mentions {
		name := key(m.Name)
		i, known := seen[name]
		if !known {
			i, seen[name], hosts = len(hosts), len(hosts), append(hosts, Host{Name: m.Name, Index: m.Index})
		}
		h, t := &hosts[i], &tallies[i]
		if m.declared && t.declaredAt != "" {
			return nil, fmt.Errorf("%s gives the slots of %s again, after %s; keep one of the lines",
				m.where, m.Name, t.declaredAt)
		} else if m.declared {
			t.declaredAt = m.where
		}
		if m.Slots == 0 && m.MaxSlots == 0 {
			t.bare++
		}
		h.Slots += max(m.Slots, 0)
		h.User, h.Port, h.MaxSlots = cmp.Or(m.User, h.User), cmp.Or(m.Port, h.Port), cmp.Or(m.MaxSlots, h.MaxSlots)
	}
	for i := range hosts {
		h := &hosts[i]
		if bare := tallies[i].bare; h.Slots > 0 || bare > 1 {
			h.Slots += bare
		}
		if h.Slots = cmp.Or(h.Slots, h.MaxSlots); h.MaxSlots > 0 && h.Slots > h.MaxSlots {
			return nil, fmt.Errorf("%s has %d slots, which is more than its max_slots of %d; "+
				"lower one or raise the other", h.Name, h.Slots, h.MaxSlots)
		}
	}
	return slices.Clip(hosts), nil
}
