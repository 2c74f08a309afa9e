package launcher

import (
	"errors"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/look"
	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// lookTime is how long a host may take to describe its ranks.
const lookTime = 10 * time.Second

// socketPrefix starts the name of each of a user's launchers' sockets.
func socketPrefix() string { return "@muster-ps/" + strconv.Itoa(os.Geteuid()) + "/" }

// serveLooks answers `muster ps` with the ranks on all hosts. A job runs just as well without.
func (l *launch) serveLooks() {
	listener, err := net.Listen("unix", socketPrefix()+l.scratch.Name)
	if err != nil {
		return
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		if stall.OwnUser(conn.(*net.UnixConn)) && conn.SetDeadline(time.Now().Add(2*lookTime)) == nil {
			_ = link.WriteMessage(conn, gatherJobs(len(l.hosts), func(i int) (net.Conn, error) { return l.hosts[i].link.Open(link.Look) }, lookTime))
		}
		conn.Close()
	}
}

// gatherJobs reads an answer from each of several connections at once. Those that give none are left out.
func gatherJobs(n int, open func(int) (net.Conn, error), limit time.Duration) []look.Job {
	answers := make([][]look.Job, n)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() {
			conn, err := open(i)
			if err != nil {
				return
			}
			defer conn.Close()
			if conn.SetDeadline(time.Now().Add(limit)) == nil {
				answers[i], _ = link.ReadMessage[[]look.Job](conn)
			}
		})
	}
	all.Wait()
	var jobs []look.Job
	for _, answer := range answers {
		jobs = append(jobs, answer...)
	}
	return look.Merge(jobs)
}

// Jobs asks each of the user's launchers on this host for its ranks, wherever they run.
func Jobs() []look.Job {
	table, _ := proc.ReadFile("/proc/net/unix") // without it, only this host's ranks are seen
	var sockets []string
	for line := range strings.Lines(string(table)) {
		const listening = " 00010000 "
		if _, name, ok := strings.Cut(line, " "+socketPrefix()); ok && strings.Contains(line, listening) {
			sockets = append(sockets, socketPrefix()+strings.TrimSpace(name))
		}
	}
	return gatherJobs(len(sockets), func(i int) (net.Conn, error) {
		conn, err := net.DialTimeout("unix", sockets[i], lookTime)
		if err == nil && !stall.OwnUser(conn.(*net.UnixConn)) {
			conn.Close()
			return nil, errors.New("another user has taken the name")
		}
		return conn, err
	}, lookTime+time.Second)
}
