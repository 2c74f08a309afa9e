package comm

import (
	"slices"
	"strings"
)

// The launcher passes on what it found in parameter files under its own prefix, which ranks below the user's.
const (
	userPrefix = "OMPI_MCA_"
	filePrefix = "MUSTER_MCA_"
)

// WithSetting gives a setting in the place of a parameter file.
func WithSetting(name, value string) Option {
	return OptionFunc(func(c *Config) {
		outer := c.Getenv
		c.Getenv = func(variable string) string {
			if variable == filePrefix+name {
				return value
			}
			return outer(variable)
		}
	})
}

// Variable returns the one that gives a setting.
func Variable(name string) string { return userPrefix + name }

// SettingIn returns the name of the setting that a variable would hold.
func SettingIn(variable string) (name string, ok bool) {
	if name, ok = strings.CutPrefix(variable, userPrefix); ok {
		return name, true
	}
	return strings.CutPrefix(variable, filePrefix)
}

// Setting returns one of Open MPI's parameters.
func (c Config) Setting(name string) string { return c.setting(name) }

// setting is Setting for a parameter with several names.
func (c Config) setting(names ...string) string {
	for _, prefix := range []string{userPrefix, filePrefix} {
		for _, name := range names {
			if value := strings.TrimSpace(c.Getenv(prefix + name)); value != "" {
				return value
			}
		}
	}
	return ""
}

// allows reports whether the btl setting admits the transport with these names.
func (c Config) allows(names ...string) bool {
	list, negated := strings.CutPrefix(c.setting("btl"), "^")
	if list == "" {
		return true
	}
	return negated != slices.ContainsFunc(strings.Split(list, ","), func(item string) bool {
		return slices.Contains(names, strings.TrimSpace(item))
	})
}

// singleCopy obeys Open MPI's switch, under its names in versions 4 and 5.
func (c Config) singleCopy() bool {
	return c.setting("btl_vader_single_copy_mechanism", "btl_sm_single_copy_mechanism") != "none" &&
		c.setting("smsc") != "^cma"
}

// yieldWhenIdle returns the user's word on whether waiting ranks give up the CPU, if any.
func (c Config) yieldWhenIdle() (yield, set bool) { return c.truth("mpi_yield_when_idle") }

// truth reads a switch. Any value but a word for off is on, and so is none.
func (c Config) truth(names ...string) (on, set bool) {
	value := strings.ToLower(c.setting(names...))
	return !slices.Contains([]string{"0", "f", "false", "n", "no", "off", "disabled"}, value), value != ""
}
