package fileio

import (
	"os"
	"strconv"
)

// Hints looks up what the program has given, and returns nothing for a key that it has not. It may be nil.
type Hints func(key string) string

func (h Hints) text(key string) string {
	if h == nil {
		return ""
	}
	return h(key)
}

// number returns 0 unless the hint is a positive number.
func (h Hints) number(key string) int {
	n, err := strconv.ParseInt(h.text(key), 10, 32)
	if err != nil {
		return 0
	}
	return max(int(n), 0)
}

func (h Hints) permissions() os.FileMode {
	if mode, err := strconv.ParseUint(h.text("file_perm"), 8, 9); err == nil {
		return os.FileMode(mode)
	}
	return 0o666
}

// Whether a collective access goes through aggregators. They are ints so that the ranks can agree on the greatest.
const (
	automatic = iota + 1
	always
	never
)

var policyNames = [...]string{automatic: "automatic", always: "enable", never: "disable"}

// policy reads one of ROMIO's keys, or else the standard's.
func (h Hints) policy(key string) int {
	for policy := automatic; policy <= never; policy++ {
		if h.text(key) == policyNames[policy] {
			return policy
		}
	}
	return map[string]int{"true": automatic, "false": never}[h.text("collective_buffering")]
}

// tuning is what the hints come to. All ranks have the same.
type tuning struct {
	bufferSize, aggregators, unit int
	reads, writes                 int // policies
}

const (
	localBufferSize  = 1 << 20  // it stays in a cache between the ranks' copies and the kernel's
	remoteBufferSize = 16 << 20 // a server likes long requests
	fewAggregators   = 8        // the default, unless there are more hosts
)

// wishes returns what the hints ask for, with 0 for what they leave as it is.
func (h Hints) wishes() tuning {
	return tuning{
		h.number("cb_buffer_size"), h.number("cb_nodes"), h.number("striping_unit"),
		h.policy("romio_cb_read"), h.policy("romio_cb_write"),
	}
}

func (t *tuning) fields() []*int {
	return []*int{&t.bufferSize, &t.aggregators, &t.unit, &t.reads, &t.writes}
}

// tune takes the wishes that the ranks have agreed on.
func (f *File) tune(wishes tuning) {
	t := *f.tuning.Load()
	fields := t.fields()
	for i, wish := range wishes.fields() {
		if *wish != 0 {
			*fields[i] = *wish
		}
	}
	t.aggregators = min(t.aggregators, len(f.byTurns))
	f.tuning.Store(&t)
}

// Hints returns the keys and values that are in use.
func (f *File) Hints() [][2]string {
	t := f.tuning.Load()
	return [][2]string{
		{"filename", f.name},
		{"collective_buffering", strconv.FormatBool(t.reads != never || t.writes != never)},
		{"cb_buffer_size", strconv.Itoa(t.bufferSize)},
		{"cb_nodes", strconv.Itoa(t.aggregators)},
		{"striping_unit", strconv.Itoa(t.unit)},
		{"romio_cb_read", policyNames[t.reads]},
		{"romio_cb_write", policyNames[t.writes]},
	}
}
