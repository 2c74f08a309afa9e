package bootstrap

import (
	"errors"
	"net"
	"strings"
	"testing"
)

func join(variables string) error {
	env := map[string]string{}
	for pair := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	_, err := Join(func(name string) string { return env[name] })
	return err
}

func TestAlone(t *testing.T) {
	for _, env := range []string{
		"",
		"SLURM_JOB_ID=7 SLURM_NTASKS=4 SLURM_PROCID=0", // a batch script
		"SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=1",
		"PMIX_MCA_gds=hash", // a site's setting
	} {
		if err := join(env); !errors.Is(err, ErrNone) {
			t.Errorf("%s: got %v", env, err)
		}
	}
}

func TestRefusalsNameTheCauseAndTheFix(t *testing.T) {
	// A server that hangs up on everyone.
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	pmix := " PMIX_NAMESPACE=j PMIX_RANK=1 PMIX_SERVER_URI3=s.0;tcp4://" + listener.Addr().String()
	const deadFD = " PMI_FD=9999 PMI_RANK=0 PMI_SIZE=2"
	for env, want := range map[string]string{
		"SLURM_STEP_NUM_TASKS=4":                  "--mpi=pmix",
		"SLURM_STEP_NUM_TASKS=many":               "SLURM_STEP_NUM_TASKS=many",
		"OMPI_COMM_WORLD_SIZE=2":                  "OMPI_COMM_WORLD_SIZE=2",
		"PMI_SIZE=2":                              "PMI_SIZE=2",
		"PALS_RANKID=3":                           "PALS_RANKID=3",
		"PMI_PORT=n1:1" + pmix:                    "-pmi-port",
		"PMI_FD=x":                                "PMI_FD is",
		deadFD + pmix:                             "PMI_FD 9999",
		deadFD + pmix + " OMPI_COMM_WORLD_RANK=1": "did not admit",
		"PMIX_RANK=0":                             "PMIX_NAMESPACE is",
		pmix:                                      "did not admit",
		pmix + " PMIX_RANK=-1":                    "PMIX_RANK is",
		pmix + " PMIX_SERVER_URI3=":               "PMIX_SERVER_URI3 is",
		pmix + " PMIX_SECURITY_MODE=munge":        "PMIX_MCA_psec=native",
	} {
		if err := join(env); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "muster run") {
			t.Errorf("%s: got %v, want %q", env, err, want)
		}
	}
}
