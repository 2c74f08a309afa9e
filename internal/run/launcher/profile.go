package launcher

import (
	"cmp"
	"net"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/profile"
	"github.com/muster-mpi/muster/internal/run/supervise"
)

// Profile has the launch profiled, if the command line asks for that. It opens the files, so that one which cannot be
// written is refused before any rank starts.
func (l *Launcher) Profile() (err error) {
	if l.job.Profile.Wanted() && !l.job.Show.DryRun {
		l.profile, err = profile.Start(l.job.Profile)
	}
	return err
}

// profileStreams is a run's way to its hosts' profiles.
type profileStreams struct {
	streams []net.Conn
	reading sync.WaitGroup
}

func (r *run) profileWish() *link.Profile {
	if r.launcher.profile == nil {
		return nil
	}
	return r.launcher.profile.Wish(len(r.plan.Ranks))
}

func (r *run) openProfile(host int) {
	collector := r.launcher.profile
	if collector == nil {
		return
	}
	stream, err := r.session.Stream(host, link.Profiles)
	if err != nil {
		return
	}
	source := profile.Source{
		Host: r.plan.Hosts[host].Name, Job: r.record.Job, Line: r.record.Line, Command: words.Shell(r.record.Command...),
	}
	r.profiles.streams = append(r.profiles.streams, stream)
	r.profiles.reading.Go(func() { collector.Receive(stream, source) })
}

// awaitProfiles waits for the last of them, unless a further signal says not to.
func (r *run) awaitProfiles() {
	if r.profiles.streams == nil {
		return
	}
	read := make(chan struct{})
	go func() {
		r.profiles.reading.Wait()
		close(read)
	}()
	for {
		select {
		case <-read:
			return
		case <-r.session.Events(): // other runs' reports would wait behind these
		case s := <-r.signals:
			if link.Ends(s.Signal) && !s.Relayed {
				for _, stream := range r.profiles.streams {
					_ = stream.SetDeadline(time.Now()) // which fails only if it has ended already
				}
			}
		}
	}
}

// finishProfile writes the files and prints the summary. A file that is lost fails a launch that has succeeded.
func (l *Launcher) finishProfile(o supervise.Outcome) supervise.Outcome {
	if l.profile == nil {
		return o
	}
	messages, err := l.profile.Finish(o.Status, o.Message)
	if waste := l.waste.Load(); waste != nil && l.job.Profile.Summary {
		messages = append(messages, *waste)
	}
	for _, text := range messages {
		l.notes.say(text)
	}
	if err != nil {
		l.notes.say(err.Error())
		o.Status = cmp.Or(o.Status, link.StatusInternal)
	}
	return o
}
