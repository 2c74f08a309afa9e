package clib

import (
	"path/filepath"
	"slices"
	"strings"
)

// quietValgrind is needed because glibc, when valgrind asks it to free all at the end, also frees what the loader set
// up for an auditor before there was a heap. valgrind reports that as an error.
const quietValgrind = "--run-libc-freeres=no"

// RedirectedProbe is a shell's word for the Probe of the library that Redirect has turned it to.
const RedirectedProbe = `"${LD_AUDIT%%` + auditor + `*}` + probe + `"`

// Redirect returns the variables that turn a process, and all that it starts, to the libraries in a folder.
// With "" for that, they undo what an outer launch has set, whose folder another host may lack.
func Redirect(lib string, getenv func(string) string) []string {
	before := filepath.SplitList(getenv("LD_AUDIT"))
	isOurs := func(path string) bool { return filepath.Base(path) == auditor }
	auditors := slices.DeleteFunc(slices.Clone(before), isOurs)
	if lib == "" && len(auditors) == len(before) {
		return nil
	} else if lib == "" {
		return []string{"LD_AUDIT=" + strings.Join(auditors, ":")}
	}
	options := getenv("VALGRIND_OPTS")
	if !strings.Contains(options, quietValgrind) {
		options = strings.TrimSpace(quietValgrind + " " + options)
	}
	auditors = append([]string{filepath.Join(lib, auditor)}, auditors...)
	return []string{"LD_AUDIT=" + strings.Join(auditors, ":"), "VALGRIND_OPTS=" + options}
}
