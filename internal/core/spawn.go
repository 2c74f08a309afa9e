package core

import (
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup"
)

// Command is one program to spawn.
type Command = wireup.Command

// Spawn starts a job of all the commands' ranks or none, and returns an intercommunicator with it. Only root needs the
// commands, or else a failure for all ranks to return.
func (c *Comm) Spawn(commands []Command, failure error, root int) (*Comm, error) {
	i := c.Instance
	return c.through(root, func(own *comm.Context, d door) error {
		if failure != nil {
			return failure
		}
		commands, err := i.prepared(commands)
		if err != nil {
			return err
		}
		port, err := i.OpenPort()
		if err != nil {
			return err
		}
		defer func() { _ = i.ClosePort(port) }() // nobody else knows of it
		if err := i.launcher.Spawn(commands, port); errors.Is(err, wireup.ErrRefused) {
			return errclass.Spawn.Errorf("cannot start %q: no slot is free (--oversubscribe allows that), there is no such "+
				"program, or the launcher cannot spawn (%w)", commands[0].Args[0], err)
		} else if err != nil {
			return errclass.Spawn.Errorf("cannot start %q: %w", commands[0].Args[0], err)
		}
		return i.answer(port, own, d)
	})
}

// prepared checks commands, and gives them this process's directory if it has left the one that the launcher knows.
func (i *Instance) prepared(commands []Command) ([]Command, error) {
	if len(commands) == 0 {
		return nil, errclass.Arg.Errorf("there is no command")
	}
	dir, _ := os.Getwd() // without one, the launcher's choice stands
	commands = slices.Clone(commands)
	for n, command := range commands {
		if len(command.Args) == 0 || command.Args[0] == "" {
			return nil, errclass.Arg.Errorf("command %d is empty", n)
		} else if command.Ranks < 0 {
			return nil, errclass.Arg.Errorf("%d ranks of %q cannot be started", command.Ranks, command.Args[0])
		}
		if dir != "" && dir != i.firstDir && command.Info["wdir"] == "" {
			commands[n].Info = map[string]string{}
			maps.Copy(commands[n].Info, command.Info)
			commands[n].Info["wdir"] = dir
		}
	}
	commands = slices.DeleteFunc(commands, func(command Command) bool { return command.Ranks == 0 })
	if len(commands) == 0 {
		return nil, errclass.Arg.Errorf("at least one rank must be started")
	}
	return commands, nil
}

// meetParent connects a job that was spawned with the group that waits for it.
func (i *Instance) meetParent() error {
	port, err := i.launcher.ParentPort()
	if err == nil && port != "" {
		i.Parent, err = i.World.Connect(port, 0, 0)
	}
	if err != nil {
		return errclass.Launch.Errorf("cannot reach the parent job; both must use muster's library: %w", err)
	}
	return nil
}

// Universe returns how many ranks the launch has room for, if the launcher says.
func (i *Instance) Universe() (size int, known bool) {
	size = i.launcher.Universe()
	return size, size > 0
}

// Program returns the number of this rank's program among those of its job, if the launcher says.
func (i *Instance) Program() (number int, known bool) {
	number = i.launcher.Program()
	return number, number >= 0
}

// Publish lets all jobs of the launch look a port up by the name of a service.
func (i *Instance) Publish(service, port string) error {
	if service == "" {
		return errclass.Service.Errorf("the name of the service is empty")
	} else if port == "" {
		return errclass.Port.Errorf("the name of the port is empty")
	}
	if _, again := i.services.LoadOrStore(service, port); again { // not every launcher checks
		return errclass.Service.Errorf("%q is published already", service)
	}
	if err := i.launcher.Publish(service, port); err != nil {
		i.services.Delete(service)
		return errclass.Service.Errorf("%q is published already, or the launcher keeps no names (%w)", service, err)
	}
	return nil
}

// Unpublish withdraws what this process has published.
func (i *Instance) Unpublish(service, port string) error {
	if !i.services.CompareAndDelete(service, port) { // not every launcher checks
		return errclass.Service.Errorf("this process has not published that port as %q", service)
	}
	if err := i.launcher.Unpublish(service); err != nil {
		return errclass.Service.Errorf("cannot withdraw %q: %w", service, err)
	}
	return nil
}

// Lookup returns the port that is published for a service.
func (i *Instance) Lookup(service string) (port string, err error) {
	if err = wireup.ErrNotFound; service != "" {
		port, err = i.launcher.Lookup(service)
	}
	if errors.Is(err, wireup.ErrNotFound) {
		return "", errclass.Name.Errorf("no job of this launch has published %q", service)
	} else if err != nil {
		return "", errclass.Name.Errorf("cannot look up %q: %w", service, err)
	}
	return port, nil
}
