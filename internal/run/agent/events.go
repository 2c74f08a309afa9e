package agent

import (
	"fmt"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
)

// abortDelay is how long a failed rank's last words are waited for.
const abortDelay = 20 * time.Millisecond

func waitAtMost(done <-chan struct{}, limit time.Duration) {
	select {
	case <-done:
	case <-time.After(limit):
	}
}

func (j *job) progressOf(rank int) progress {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.progress[rank]
}

func (j *job) advance(rank int, p progress) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.progress[rank] = p
}

// The methods of wireup.Events follow.

func (j *job) Joined(rank int) { j.advance(rank, progress{joined: true}) }

func (j *job) Finalized(rank int) { j.advance(rank, progress{joined: true, finalized: true}) }

func (j *job) Waiting(int) {
	j.waiting.Do(func() { j.link.Send(link.Report{Waiting: true}) })
}

func (j *job) Aborted(rank, code int, message string) {
	j.link.Send(link.Report{Abort: &link.Abort{Rank: rank, Code: code, Message: message}})
}

func (j *job) Log(rank int, text string) {
	j.output.send(link.Frame{Rank: rank, Stderr: !j.MergeStderr, Data: []byte(text[:min(len(text), link.MaxLine)])})
}

func (j *job) Cleanup(path string, recursive bool) {
	if err := remember(j.dir, path, recursive); err != nil {
		j.link.Send(link.Report{Warning: fmt.Sprintf("%s may be left behind: %v", path, err)})
	}
}

func (j *job) Broke(rank int, err error) {
	j.fail(fmt.Errorf("rank %d could not join the job: %w", rank, err))
}
