package inproc

import (
	"errors"
	"sync"

	"github.com/muster-mpi/muster/internal/wireup"
)

// directory holds the names that a job and its descendants have published.
type directory struct {
	mu    sync.Mutex
	ports map[string]published
}

type published struct {
	port  string
	owner client
}

func (c client) Universe() int               { return 0 }
func (c client) ParentPort() (string, error) { return c.job.parentPort, nil }

func (c client) Program() int {
	rank := c.rank
	for i, command := range c.job.commands {
		if rank -= command.Ranks; rank < 0 {
			return i
		}
	}
	return -1
}

func (c client) Spawn(commands []wireup.Command, port string) error {
	if c.job.Start == nil {
		return errors.New("a program that runs alone has no launcher to start others; start it with `muster run -n 1`")
	}
	size := 0
	for _, command := range commands {
		size += command.Ranks
	}
	child := NewJob(size)
	child.Start, child.names, child.commands, child.parentPort = c.job.Start, c.job.names, commands, port
	return c.job.Start(child, commands)
}

func (c client) Publish(service, port string) error {
	d := c.job.names
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, taken := d.ports[service]; taken {
		return wireup.ErrExists
	}
	d.ports[service] = published{port, c}
	return nil
}

func (c client) Lookup(service string) (string, error) {
	d := c.job.names
	d.mu.Lock()
	defer d.mu.Unlock()
	if p, ok := d.ports[service]; ok {
		return p.port, nil
	}
	return "", wireup.ErrNotFound
}

func (c client) Unpublish(service string) error {
	d := c.job.names
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ports[service].owner != c {
		return wireup.ErrNotFound
	}
	delete(d.ports, service)
	return nil
}
