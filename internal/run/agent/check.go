package agent

import (
	"sync"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/site/symbols"
	"github.com/muster-mpi/muster/internal/wireup/finding"
)

// findings passes on what a run's ranks find under --check, with the lines that this host's binaries tell. Without
// the check it is nil.
type findings struct {
	run      *run
	listener *finding.Listener
	resolver symbols.Resolver
	locating sync.WaitGroup
	closing  sync.Once
}

func listenForFindings(r *run) (_ *findings, err error) {
	all := &findings{run: r}
	if all.listener, err = finding.Listen(func(f finding.Finding) { all.pass(link.Finding{Finding: f}) }); err != nil {
		return nil, err
	}
	return all, nil
}

func (all *findings) pass(f link.Finding) {
	f.Finding = f.Resolved(all.resolver.Resolve)
	all.run.report(link.Report{Finding: &f})
}

// locate sends back another host's finding.
func (all *findings) locate(f link.Finding) { all.locating.Go(func() { all.pass(f) }) }

// env turns the check on in a rank.
func (all *findings) env() []string {
	if all == nil {
		return nil
	}
	return []string{finding.Switch + "=1", finding.Variable + "=" + all.listener.Socket}
}

// close returns when all has been passed on.
func (all *findings) close() {
	if all != nil {
		all.closing.Do(func() { _ = all.listener.Close() }) // nothing is lost if that fails
		all.locating.Wait()
	}
}
