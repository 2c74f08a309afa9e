package test

import (
	"strings"
	"testing"
)

func TestHeatRestartsOnOtherRanksAndHosts(t *testing.T) {
	s := newSandbox(t)
	want := strings.TrimSpace(s.run("heat -size 300 -steps 30").succeeds().shows("ok$").stdout)
	s.run("mpirun -n 6 heat -size 300 -steps 10 -checkpoint plate").succeeds()
	s.run("mpirun -n 2 heat -size 300 -steps 30 -restart plate").succeeds().prints(want)
	t.Run("three hosts", func(t *testing.T) {
		s := *s
		s.T = t
		s.run(`heat='heat -size 300 -restart plate'
			mpirun -H node1:2,node2,node3 --bind-to none $heat -steps 20 -checkpoint plate >/dev/null &&
			mpirun -H node1,node2,node3 $heat -steps 30`, bed(t, "with-hosts", "3")...).succeeds().prints(want)
	})
	s.leavesNothing()
}

// The disk is a small tmpfs in a mount namespace of the test's own.
func TestAFullDiskKeepsTheLastCheckpoint(t *testing.T) {
	s := newSandbox(t)
	if s.run("mkdir disk && unshare -rm mount -t tmpfs none disk").status != 0 {
		t.Skip("needs to mount a tmpfs in a namespace")
	}
	want := strings.TrimSpace(s.run("heat -size 300 -steps 5").succeeds().shows("ok$").stdout)
	s.run(`mount -t tmpfs -o size=1m none disk && cd disk
		mpirun -n 4 heat -size 300 -steps 5 -checkpoint plate >/dev/null || exit
		mpirun -n 4 heat -size 300 -steps 9 -checkpoint plate && exit 3
		heat -size 300 -steps 5 -restart plate`, "unshare", "-rm").
		exits(0).says("WriteSubarray: .*no space left on device").prints(want)
}

// Each host has a mount, and so a cache, of its own. One host's writes stay in its cache until it syncs.
func TestFilesOnNFS(t *testing.T) {
	if *appRounds < 1 {
		t.Skip("takes a minute; run `make apps`")
	}
	for _, version := range []string{"3", "4.2"} {
		t.Run(version, func(t *testing.T) {
			hosts, s := bed(t, "with-nfs", version, "3"), onOurLibrary(t, cInterfaces[0])
			s.run(`./cc -o program "$PROGRAMS/file_caches.c"`).succeeds()
			s.run(`on() { echo -H $1 -n 1 -wdir /mnt/$1 $PWD/program; }
				mpirun --libmpi muster $(on node1) : $(on node2) : $(on node3) &&
				! mpirun -n 2 heat -size 1100 -steps 0 -checkpoint /mnt/node1/plate`, hosts...).
				exits(0).prints("ok").says("no space left on device")
		})
	}
}
