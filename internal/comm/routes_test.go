package comm

import (
	"strings"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/comm/inproc"
)

func TestChoiceOfTransports(t *testing.T) {
	if !hasSharedMemory {
		t.Skip("there is only TCP here")
	}
	for _, c := range []struct{ env, otherHost, want string }{
		{"", "a", "shm"},
		{"", "b", "shm tcp"},
		{"MUSTER_SIZE=2 MUSTER_LOCAL_SIZE=2 MUSTER_MCA_btl=^uct,openib,ofi", "a", "shm"},
		{"MUSTER_SIZE=2 MUSTER_LOCAL_SIZE=1", "b", "shm tcp"},
		{"MUSTER_SIZE=1 MUSTER_LOCAL_SIZE=1", "a", "shm"},
		{"MUSTER_MCA_btl=tcp,self", "a", "tcp"},
		{"MUSTER_MCA_btl=tcp,self OMPI_MCA_btl=vader,self", "a", "shm"},
		{"OMPI_MCA_btl=^vader", "a", "tcp"},
		{"OMPI_MCA_btl=^sm", "a", "tcp"},
		{"OMPI_MCA_btl=^tcp", "b", "error: btl=^tcp leaves out tcp"},
		{"OMPI_MCA_btl=self,ofi MUSTER_FABRIC=off", "b", "error: nor is a fabric in use; allow tcp, or name a provider with --fabric"},
		{"OMPI_MCA_btl=tcp OMPI_MCA_btl_tcp_if_include=none0", "a", "error: no interface is left"},
	} {
		env := map[string]string{}
		for pair := range strings.FieldsSeq(c.env) {
			name, value, _ := strings.Cut(pair, "=")
			env[name] = value
		}
		job := inproc.NewJob(2)
		var ranks sync.WaitGroup
		for rank, host := range []string{"a", c.otherHost} {
			ranks.Go(func() {
				e, err := Start(Config{Getenv: func(name string) string { return env[name] }, Client: job.Client(rank), Host: host})
				if err != nil {
					if want, ok := strings.CutPrefix(c.want, "error: "); !ok || !strings.Contains(err.Error(), want) {
						t.Errorf("%+v: %v", c, err)
					}
					return
				}
				defer e.Close(nil)
				var got []string
				if e.routes.shared != nil {
					got = append(got, "shm")
				}
				if e.routes.tcp != nil {
					got = append(got, "tcp")
				}
				if strings.Join(got, " ") != c.want {
					t.Errorf("%+v: got %q", c, got)
				}
			})
		}
		ranks.Wait()
	}
}
