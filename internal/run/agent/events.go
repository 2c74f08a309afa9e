package agent

import (
	"errors"
	"fmt"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/wireup"
)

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

func (j *job) Joined(rank int) {
	j.advance(rank, progress{joined: true})
	if j.store.LibraryOf(rank) != wireup.Muster && !j.unsigned.Swap(true) {
		j.report(link.Report{Unsigned: true})
	}
}

func (j *job) Finalized(rank int) {
	j.advance(rank, progress{joined: true, finalized: true})
	if c, ok := j.run.ranks.find(j.number, rank); ok {
		c.meter.Look()
	}
}

func (j *job) Waiting(int) {
	if !j.waiting.Swap(true) {
		j.report(link.Report{Waiting: true})
	}
}

func (j *job) Aborted(rank, code int, message string) {
	j.report(link.Report{Abort: &link.Abort{Rank: rank, Code: code, Message: message}})
}

func (j *job) Log(rank int, text string) {
	j.run.output.frames.Send(link.Frame{Job: j.number, Rank: rank, Stderr: !j.MergeStderr,
		Data: []byte(text[:min(len(text), link.MaxLine)])})
}

func (j *job) Cleanup(path string, recursive bool) {
	if err := remember(j.run.dir, path, recursive); err != nil {
		j.report(link.Report{Warning: fmt.Sprintf("%s may be left behind: %v", path, err)})
	}
}

func (j *job) Broke(rank int, err error) {
	err = fmt.Errorf("rank %d could not join the job: %w", rank, err)
	j.report(link.Report{Failure: link.AsFailure(err, link.StatusInternal)})
}

func (j *job) Spawn(request wireup.Spawn, done func(job string, err error)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.report(link.Report{Spawn: &link.Spawn{ID: len(j.spawns), Spawn: request}})
	j.spawns = append(j.spawns, done)
}

func (j *job) spawned(answer link.Spawned) {
	j.mu.Lock()
	done := j.spawns[answer.ID]
	j.mu.Unlock()
	if answer.Refusal != "" {
		done("", errors.New(answer.Refusal))
	} else {
		done(answer.Name, nil)
	}
}
