package hosts

import (
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/run/ps"
	"github.com/muster-mpi/muster/internal/run/stacks"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// psTime is how long a host may take to describe its ranks.
const psTime = 5 * time.Second

func timeFor(q ps.Query) time.Duration {
	if q.Stacks {
		return psTime + stacks.Limit
	}
	return psTime
}

// socketPrefix starts the name of each of a user's launchers' sockets.
func socketPrefix() string { return "@muster-ps/" + strconv.Itoa(os.Geteuid()) + "/" }

// ServePs answers `muster ps` with the ranks on all hosts. A job runs just as well without.
func (s *Set) ServePs() {
	listener, err := net.Listen("unix", socketPrefix()+s.scratch.Name)
	if err != nil {
		return
	}
	defer context.AfterFunc(s.open, func() { listener.Close() })()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go s.answerPs(conn.(*net.UnixConn))
	}
}

func (s *Set) answerPs(conn *net.UnixConn) {
	defer conn.Close()
	if _, own := stall.OwnPeer(conn); !own || conn.SetReadDeadline(time.Now().Add(psTime/2)) != nil {
		return
	}
	query, _ := link.ReadMessage[ps.Query](conn) // an earlier release sends none
	report := gatherReports(len(s.hosts), query, timeFor(query), s.callAgent)
	if report.DiagnoseAbsent(); conn.SetWriteDeadline(time.Now().Add(psTime)) == nil {
		_ = link.WriteMessage(conn, report) // whoever asked may have gone
	}
}

func (s *Set) callAgent(i int) (net.Conn, string) {
	stream, err := s.hosts[i].link.Open(link.Ps, 0)
	if err != nil {
		return nil, s.hosts[i].Name
	}
	return stream, s.hosts[i].Name
}

// gatherReports puts a query to each of several connections at once. open gives
// one, or nil, with the name to report if no answer comes; "" is not worth reporting.
func gatherReports(n int, query ps.Query, limit time.Duration, open func(int) (conn net.Conn, name string)) (all ps.Report) {
	answers := make([]ps.Report, n)
	var asking sync.WaitGroup
	for i := range n {
		asking.Go(func() {
			conn, name := open(i)
			var err error
			if conn != nil {
				defer conn.Close()
				if err = conn.SetDeadline(time.Now().Add(limit)); err == nil {
					_ = link.WriteMessage(conn, query) // reading tells what has become of the other end
					answers[i], err = link.ReadMessage[ps.Report](conn)
				}
			}
			// One that hangs up has just ended.
			if name != "" && (conn == nil || os.IsTimeout(err)) {
				answers[i].Silent = []string{name}
			}
		})
	}
	asking.Wait()
	for _, answer := range answers {
		all.Jobs, all.Silent = append(all.Jobs, answer.Jobs...), append(all.Silent, answer.Silent...)
	}
	all.Jobs = ps.Merge(all.Jobs)
	return all
}

// Jobs asks each of the user's launchers on this host for its ranks, wherever they run.
func Jobs(query ps.Query) ps.Report {
	table, _ := proc.ReadFile("/proc/net/unix") // without it, only this host's ranks are seen
	var sockets []string
	for line := range strings.Lines(string(table)) {
		const listening = " 00010000 "
		if _, name, ok := strings.Cut(line, " "+socketPrefix()); ok && strings.Contains(line, listening) {
			sockets = append(sockets, socketPrefix()+strings.TrimSpace(name))
		}
	}
	return gatherReports(len(sockets), query, timeFor(query)+time.Second,
		func(i int) (net.Conn, string) { return callLauncher(sockets[i]) })
}

func callLauncher(socket string) (net.Conn, string) {
	conn, err := net.DialTimeout("unix", socket, psTime)
	if err != nil {
		return nil, "" // it has ended
	}
	pid, own := stall.OwnPeer(conn.(*net.UnixConn))
	if !own { // another user has taken the name
		conn.Close()
		return nil, ""
	}
	if stat, err := proc.ReadStat(strconv.Itoa(pid)); err == nil && stat.State == 'T' {
		conn.Close()
		return nil, fmt.Sprintf("the hosts of a suspended launcher (pid %d)", pid)
	}
	return conn, fmt.Sprintf("a launcher (pid %d)", pid)
}
