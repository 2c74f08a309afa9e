package test

import "testing"

// TestOverRDMA leaves Open MPI no way between two ranks but a Soft RoCE adapter.
func TestOverRDMA(t *testing.T) {
	t.Parallel()
	machine := bed(t, "with-numa", "--sockets", "1", "--cores", "2", "--threads", "1")
	s := appSandbox(t, nil)
	// With its check of the sender's address, UCX times out on packets that Soft RoCE loops back, under any launcher.
	s.env = append(s.env, "UCX_TLS=rc_verbs,ud_verbs,self", "UCX_NET_DEVICES=rxe0:1", "UCX_IB_GID_INDEX=1", "UCX_UD_VERBS_ETH_DGID_CHECK=n",
		"OMPI_MCA_pml=ucx", "OMPI_MCA_osc=ucx", "OMPI_MCA_btl=self", "OMPI_MCA_pml_ucx_tls=any", "OMPI_MCA_pml_ucx_devices=any", "UCX_LOG_FILE=stderr")
	s.run(`set -e; ulimit -l unlimited
		modprobe rdma_rxe; ip link add d0 up type dummy; ip address add 10.9.0.1/24 dev d0; rdma link add rxe0 type rxe netdev d0
		mpirun -n 2 `+debianMPI.compile(s, "hello")+`
		[ $(cat /sys/class/infiniband/rxe0/ports/1/hw_counters/rcvd_pkts) -gt 0 ] && echo carried`, machine...).
		exits(0).prints(append(helloLines(2), "carried")...)
}
