package core

import (
	"encoding/base64"
	"encoding/json"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Port is where processes of any job can ask to connect.
type Port struct {
	// Name is what they need. It holds a secret, with which anyone can send to this process.
	Name    string
	context *comm.Context
}

// door is a context of some process, as a port's name holds it and as a caller answers.
type door struct {
	Contact comm.Contact
	Context uint32
}

// openDoor returns a new context, and what leads another process to it.
func (i *Instance) openDoor() (*comm.Context, Blob) {
	contact, err := i.Engine.Listen()
	c := i.Engine.NewContext()
	c.MakePrivate()
	return c, marshal(door{contact, c.ID()}, err)
}

// lead binds c to the one peer that is behind a door.
func (i *Instance) lead(c *comm.Context, b Blob) error {
	if b.Err != nil {
		return b.Err
	}
	var d door
	if err := json.Unmarshal(b.Bytes, &d); err != nil {
		return errclass.Port.Errorf("this is not the name of a port: %w", err)
	}
	p, err := i.Engine.Introduce(d.Contact)
	c.Bind([]comm.Process{p}, []uint32{d.Context}, 0)
	return err
}

// OpenPort opens a port.
func (i *Instance) OpenPort() (*Port, error) {
	c, door := i.openDoor()
	if err := i.lead(c, door); err != nil { // every caller is its rank 0
		c.Close()
		return nil, err
	}
	return &Port{base64.RawURLEncoding.EncodeToString(door.Bytes), c}, nil
}

// Close closes the port.
func (p *Port) Close() { p.context.Close() }

// Accept waits for a group to connect to the port, which only the leader needs.
func (c *Comm) Accept(p *Port, leader int) (*Comm, error) {
	return c.through(leader, func(own *comm.Context, door Blob) error {
		if p == nil {
			return errclass.Port.Errorf("the leader has no port")
		}
		if err := c.Instance.lead(own, channel{context: p.context}.receive()); err != nil {
			return err
		}
		return own.Send(datatype.Raw(door.Bytes), 0, 0, false)
	})
}

// Connect waits for a group to accept at a port, whose name only the leader needs.
func (c *Comm) Connect(name string, leader int) (*Comm, error) {
	return c.through(leader, func(own *comm.Context, door Blob) error {
		port, err := base64.RawURLEncoding.DecodeString(name)
		if err != nil {
			return errclass.Port.Errorf("this is not the name of a port: %w", err)
		}
		if err := c.Instance.lead(own, Blob{Bytes: port}); err != nil {
			return err
		}
		// This is short enough to be eager, as it must be: the port cannot answer before it has read it.
		if err := own.Send(datatype.Raw(door.Bytes), 0, 0, false); err != nil {
			return err
		}
		return c.Instance.lead(own, channel{context: own}.receive())
	})
}

// through meets another group, over a context that greet binds to its leader.
func (c *Comm) through(leader int, greet func(own *comm.Context, door Blob) error) (*Comm, error) {
	var own *comm.Context
	made, err := c.meet(leader, func() (channel, error) {
		var door Blob
		if own, door = c.Instance.openDoor(); door.Err != nil {
			return channel{}, door.Err
		}
		return channel{context: own}, greet(own, door)
	})
	if own != nil {
		own.Close()
	}
	return made, err
}
