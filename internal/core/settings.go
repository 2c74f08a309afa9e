package core

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/comm"
)

// Setting is a parameter that a tool can read and change. Its name is that for `--mca`.
type Setting struct {
	Name, Description string
	Category          string
	Default           string
	IsNumber          bool
	Choices           []string // if not nil, the only values, which a tool knows by their places
	IsLive            bool     // a change still counts once the rank has joined its job
	IsCommon          bool     // all ranks must have the same value

	variables []string // of other MPIs, that give it too
}

// Category is some settings and gauges that belong together.
type Category struct{ Name, Description string }

// Categories returns all that there are.
func Categories() []Category {
	return []Category{
		{"transports", "The ways between ranks, and the packets that take them."},
		{"matching", "The queues in which messages meet receives."},
		{"processes", "Waiting for other ranks, and for other jobs."},
	}
}

// Settings returns the places in AllSettings of those in c.
func (c Category) Settings() []int {
	return placesOf(AllSettings(), func(s Setting) bool { return s.Category == c.Name })
}

// Gauges returns the places in Gauges of those in c.
func (c Category) Gauges() []int {
	return placesOf(Gauges(), func(g Gauge) bool { return g.Category == c.Name })
}

func placesOf[T any](list []T, wanted func(T) bool) (places []int) {
	for i, item := range list {
		if wanted(item) {
			places = append(places, i)
		}
	}
	return places
}

const connectTimeout = "mpi_connect_timeout"

// AllSettings returns the settings, always in the same order.
func AllSettings() []Setting {
	return []Setting{
		{Name: "btl", Category: "transports", IsCommon: true,
			Description: "The transports to use, of sm and tcp, or after ^ those not to use. Empty allows all."},
		{Name: "btl_tcp_if_include", Category: "transports",
			Description: "The interfaces or networks that TCP may use, with commas between. Empty allows all."},
		{Name: "btl_tcp_if_exclude", Category: "transports",
			Description: "The interfaces or networks that TCP may not use, with commas between."},
		{Name: "btl_vader_single_copy_mechanism", Category: "transports", Default: "cma", Choices: []string{"none", "cma"},
			Description: "Whether ranks of a host copy long messages straight from each other's memory.",
			variables:   []string{"OMPI_MCA_btl_sm_single_copy_mechanism"}},
		{Name: "mpi_yield_when_idle", Category: "processes",
			Description: "1 makes a waiting rank give up its CPU, and 0 makes it poll. Empty decides by ranks and CPUs."},
		{Name: connectTimeout, Category: "processes", Default: "600", IsNumber: true, IsLive: true,
			Description: "The seconds for which MPI_Comm_connect waits at an open port. 0 sets no limit.",
			variables:   []string{"MPIR_CVAR_CH4_COMM_CONNECT_TIMEOUT", "MPIR_CVAR_CH3_COMM_CONNECT_TIMEOUT"}},
	}
}

// Settings holds a process's changes to what its environment says. The zero value has none.
type Settings struct {
	changed sync.Map // name to value
}

// Set changes a setting.
func (s *Settings) Set(name, value string) { s.changed.Store(name, value) }

// Over returns c with the changes.
func (s *Settings) Over(c comm.Config) comm.Config {
	outer := c.Getenv
	c.Getenv = func(variable string) string {
		if name, ok := comm.SettingIn(variable); ok {
			if value, ok := s.changed.Load(name); ok {
				return value.(string)
			}
		}
		return outer(variable)
	}
	return c
}

// Value returns what a setting is under c.
func (s Setting) Value(c comm.Config) string {
	value := c.Setting(s.Name)
	for i := 0; value == "" && i < len(s.variables); i++ {
		value = strings.TrimSpace(c.Getenv(s.variables[i]))
	}
	if _, err := strconv.ParseUint(value, 10, 31); value == "" || s.IsNumber && err != nil ||
		s.Choices != nil && !slices.Contains(s.Choices, value) {
		return s.Default
	}
	return value
}

// Patience returns how long Connect should wait under c, unless timeout gives a number of seconds.
func Patience(c comm.Config, timeout string) time.Duration {
	seconds, err := strconv.ParseFloat(timeout, 64)
	if err != nil || !(seconds >= 0) {
		for _, s := range AllSettings() {
			if s.Name == connectTimeout {
				seconds, _ = strconv.ParseFloat(s.Value(c), 64) // Value has checked it
			}
		}
	}
	return time.Duration(min(seconds, math.MaxInt32) * float64(time.Second))
}
