package clib

import (
	"slices"
	"testing"
)

func TestRedirect(t *testing.T) {
	const outer = "/theirs.so:/outer/libmuster-audit.so"
	for _, c := range []struct {
		lib, audit, valgrind string
		want                 []string
	}{
		{"", "/theirs.so", "", nil},
		{"", outer, "", []string{"LD_AUDIT=/theirs.so"}},
		{"/l", "", "", []string{"LD_AUDIT=/l/libmuster-audit.so", "VALGRIND_OPTS=" + quietValgrind}},
		{"/l", outer, "-q",
			[]string{"LD_AUDIT=/l/libmuster-audit.so:/theirs.so", "VALGRIND_OPTS=" + quietValgrind + " -q"}},
		{"/l", "", quietValgrind, []string{"LD_AUDIT=/l/libmuster-audit.so", "VALGRIND_OPTS=" + quietValgrind}},
	} {
		env := map[string]string{"LD_AUDIT": c.audit, "VALGRIND_OPTS": c.valgrind}
		if got := Redirect(c.lib, func(name string) string { return env[name] }); !slices.Equal(got, c.want) {
			t.Errorf("%v: got %q", c, got)
		}
	}
}
