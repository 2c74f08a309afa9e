package pmix

import (
	"bytes"
	"testing"

	"github.com/muster-mpi/muster/internal/wireup/wireuptest"
)

func TestOnlyAJobMappedByNodeSaysSo(t *testing.T) {
	byNode := new(encoder).kval("pmix.mapby", typeString).string("BYNODE").b
	for _, test := range []struct {
		hostOf []int32
		want   bool
	}{
		{[]int32{0}, false},
		{[]int32{0, 0, 1, 1}, false},
		{[]int32{0, 1, 1, 1}, false},
		{[]int32{0, 1, 0, 1}, true},
		{[]int32{0, 1, 2, 0}, true},
	} {
		data := ownView(wireuptest.New("", test.hostOf...).Of(0)).jobData()
		if got := bytes.Contains(data, byNode); got != test.want {
			t.Errorf("ranks on hosts %v: got %t", test.hostOf, got)
		}
	}
}
