package test

import "testing"

// TestOnTwoSockets boots a kernel with 2 sockets x 4 cores x 2 threads, where CPUs 0-7 are NUMA node 0.
func TestOnTwoSockets(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("show", `#!/bin/sh
while read -r key value; do [ $key != Cpus_allowed_list: ] || cpus=$value; done </proc/self/status
read -r _ policy _ </proc/self/numa_maps
echo "$1 $MUSTER_RANK $cpus $policy"
`)
	// Each rank stays until all eight have noted their CPUs.
	s.write("stay", `#!/bin/sh
./show >>$1; until [ $(wc -l <$1) = 8 ]; do sleep 0.5; done
`)
	tune, tuned := s.tunedAsPlanned()
	s.run(`set -e; export MUSTER_BUSY=share; unset OMPI_MCA_rmaps_base_oversubscribe
		mpirun -n 2 --map-by package --bind-to core --mem-bind local ./show local
		mpirun -n 2 --map-by numa --mem-bind preferred ./show preferred
		mpirun -n 1 --mem-bind interleave ./show interleave
		OMP_NUM_THREADS=4 mpirun -n 2 ./show threads

		`+tune+`
		for job in 1 2 3 4; do mpirun -n 2 ./stay four & done; wait
		echo four jobs: $(awk '{ print $2 }' four | sort -n)
		for job in 1 2; do mpirun -n 4 --bind-to core ./stay two & done; wait
		echo two jobs: $(awk '{ print $2 }' two | sort -n)

		mpirun -q -n 2 --cpu-list 0 numactl --membind 1 sh -c 'exec dd if=/dev/zero bs=64M 2>/dev/null | sleep 999' 2>/dev/null &
		until muster ps --json | grep -o 'far NUMA node; the near one is 0"' | wc -l | grep -qx 2; do sleep 1; done
		muster ps >seen; echo ps: $(grep -c '! ranks 0-1 on numa: 2 ranks share 1 core (CPUs 0-1)' seen) $(grep -cE ' 0-1 .* 1: [0-9]{2}[.0-9]* MiB' seen)
		kill $!; wait

		for seconds in 5 15 45; do # an emulated CPU may take long to touch the memory
			mpirun --timeout $seconds -n 1 --cpu-list 0 numactl --membind 1 dd if=/dev/zero of=/dev/null bs=80M 2>said || true
			! grep -o 'ran on NUMA node 0 with .* on far node 1; --mem-bind local' said | sed 's/with .* on/with most on/' | grep . || break
		done

		mkdir /sys/fs/cgroup/set /sys/fs/cgroup/quota
		echo 2,10 >/sys/fs/cgroup/set/cpuset.cpus
		echo '200000 100000' >/sys/fs/cgroup/quota/cpu.max
		for group in set quota; do (echo $BASHPID >/sys/fs/cgroup/$group/cgroup.procs; mpirun ./show $group); done`,
		bed(t, "with-numa")...).exits(0).prints(append(tuned,
		"local 0 0-1 bind:0", "local 1 8-9 bind:1",
		"preferred 0 0-7 prefer:0", "preferred 1 8-15 prefer:1",
		"interleave 0 0-1 interleave:0-1",
		"threads 0 0-7 default", "threads 1 8-15 default",
		"four jobs: 0-1 2-3 4-5 6-7 8-9 10-11 12-13 14-15",
		"two jobs: 0-1 2-3 4-5 6-7 8-9 10-11 12-13 14-15",
		"ps: 1 2", "ran on NUMA node 0 with most on far node 1; --mem-bind local",
		"set 0 2 default", "set 1 10 default",
		"quota 0 0-15 default", "quota 1 0-15 default")...)
}
