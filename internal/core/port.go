package core

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// A port is a context, whose rank 0 is every caller. Two leaders meet there so:
//
//	caller                                  port
//	knock: empty and synchronous    ->      fails if the port is closed, now or while it waits
//	request(door, the knock's tag)  ->      waits for Accept, which then takes the knock too
//	                                <-      door: synchronous, so it fails if the caller has given up

// MaxPortName bounds the length of a port's name. MPICH's programs have room for no more.
const MaxPortName = 255

const (
	portBytes = MaxPortName * 6 / 8 // before base64
	portHead  = 4 + 4               // a checksum, and the context
	maxDoor   = 4 << 10
)

// door is a context of some process.
type door struct {
	Contact comm.Contact
	Context uint32
	Knock   int `json:",omitempty"`
}

// openDoor returns a new context, and what leads another process to it.
func (i *Instance) openDoor() (*comm.Context, door, error) {
	contact, err := i.Engine.Listen()
	if err != nil {
		return nil, door{}, err
	}
	c := i.Engine.NewContext()
	c.MakePrivate()
	return c, door{Contact: contact, Context: c.ID()}, nil
}

// name holds a secret, with which anyone can send to the door's process.
func (d door) name() string {
	b := d.Contact.AppendBrief(binary.LittleEndian.AppendUint32(make([]byte, 4), d.Context), portBytes-portHead)
	binary.LittleEndian.PutUint32(b, crc32.ChecksumIEEE(b[4:]))
	return base64.RawURLEncoding.EncodeToString(b)
}

func parsePort(name string) (door, error) {
	b, err := base64.RawURLEncoding.DecodeString(strings.TrimSpace(name))
	if err == nil && len(b) > portHead && binary.LittleEndian.Uint32(b) == crc32.ChecksumIEEE(b[4:]) {
		if contact, ok := comm.ParseBrief(b[portHead:]); ok {
			return door{Contact: contact, Context: binary.LittleEndian.Uint32(b[4:])}, nil
		}
	}
	return door{}, errclass.Port.Errorf("%.16q is not the whole name of a port that muster's library has opened", name)
}

// lead binds c to the one peer that is behind a door. Until that is sure to be there, its loss must be no failure.
func (i *Instance) lead(c *comm.Context, d door, sure bool) error {
	p, err := i.Engine.Introduce(d.Contact)
	if err != nil {
		return err
	} else if sure {
		c.Bind([]comm.Process{p}, []uint32{d.Context}, 0)
	} else {
		c.BindLoosely([]comm.Process{p}, []uint32{d.Context}, 0)
	}
	return nil
}

// OpenPort opens a port, where processes of any job can ask to connect, and returns its name.
func (i *Instance) OpenPort() (string, error) {
	c, d, err := i.openDoor()
	if err != nil {
		return "", err
	}
	if err := i.lead(c, d, true); err != nil {
		c.Close()
		return "", err
	}
	i.ports.Store(d.name(), c)
	return d.name(), nil
}

var errNoPort = errclass.Port.Errorf("this process has no open port of that name")

// ClosePort closes a port. Those who wait there fail.
func (i *Instance) ClosePort(name string) error {
	c, ok := i.ports.LoadAndDelete(strings.TrimSpace(name))
	if !ok {
		return errNoPort
	}
	c.(*comm.Context).Close()
	return nil
}

// Accept waits for a group to connect to a port, whose name only the leader needs.
func (c *Comm) Accept(name string, leader int) (*Comm, error) {
	return c.through(leader, func(own *comm.Context, d door) error { return c.Instance.answer(name, own, d) })
}

// answer binds own to the first caller at a port that is still waiting.
func (i *Instance) answer(name string, own *comm.Context, d door) error {
	found, ok := i.ports.Load(strings.TrimSpace(name))
	if !ok {
		return errNoPort
	}
	port := found.(*comm.Context)
	for {
		var request Blob
		i.Engine.Busy(func() { request = channel{context: port}.receive() }) // the caller may be of any launch
		if request.Err != nil {
			return cmp.Or(i.Engine.Err(), errclass.Port.Errorf("the port was closed before anybody connected"))
		}
		var caller door
		if json.Unmarshal(request.Bytes, &caller) != nil || i.lead(own, caller, false) != nil {
			continue
		}
		_, err := port.Recv(datatype.Raw(nil), 0, caller.Knock)
		if err == nil && own.Send(datatype.Raw(marshal(d, nil).Bytes), 0, 0, true) == nil {
			return i.lead(own, caller, true)
		}
	}
}

// Connect waits for a group to accept at a port, for as long as patience unless that is 0. Only the leader needs these.
func (c *Comm) Connect(name string, patience time.Duration, leader int) (*Comm, error) {
	return c.through(leader, func(own *comm.Context, d door) error {
		port, err := parsePort(name)
		if err != nil {
			return err
		}
		ctx := context.Background()
		if patience > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, patience)
			defer cancel()
		}
		switch err := c.Instance.call(ctx, port, own, d); {
		case err == nil, c.Instance.Engine.Err() != nil:
			return err
		case errors.Is(err, context.DeadlineExceeded):
			return errclass.Port.Errorf("nobody accepted at the port within %v; the info key timeout gives more seconds",
				patience)
		case errors.Is(err, errclass.CommFreed):
			return errclass.Port.Errorf("the port has been closed")
		default:
			return errclass.Port.Errorf("the port's process is gone, or out of reach: %w", err)
		}
	})
}

// call binds own to the leader that answers at a port.
func (i *Instance) call(ctx context.Context, port door, own *comm.Context, d door) error {
	if err := i.lead(own, port, false); err != nil {
		return err
	}
	e, reply := i.Engine, make([]byte, maxDoor)
	d.Knock = 1 + rand.N(MaxTag)
	answer := own.Irecv(datatype.Raw(reply), 0, 0)
	knock := own.Isend(datatype.Raw(nil), 0, d.Knock, true)
	_ = e.Free(own.Isend(datatype.Raw(marshal(d, nil).Bytes), 0, 0, false)) // if it fails, so does the knock
	_, failure := e.Wait(ctx, knock)
	if e.Pending(knock) {
		_ = e.Free(knock) // nobody else has it
	}
	if failure != nil {
		e.Cancel(answer)
	}
	s, err := e.Wait(context.Background(), answer)
	if err != nil {
		return cmp.Or(failure, err)
	}
	if err := json.Unmarshal(reply[:s.Size], &port); err != nil {
		return err
	}
	return i.lead(own, port, true)
}

// Join makes an intercommunicator with the process at the other end of a stream, which calls it too.
// c must have only this process. Nothing is left in the stream.
func (c *Comm) Join(stream io.ReadWriter) (*Comm, error) {
	return c.through(0, func(own *comm.Context, d door) error {
		name := []byte((d.name() + strings.Repeat(" ", MaxPortName))[:MaxPortName])
		_, err := stream.Write(name)
		if err == nil {
			_, err = io.ReadFull(stream, name)
		}
		if err != nil {
			return errclass.Other.Errorf("the other end of the socket has not joined: %w", err)
		}
		if d, err = parsePort(string(name)); err != nil {
			return errclass.Other.Errorf("the socket held other data, or its other end does not use muster's library")
		}
		return c.Instance.lead(own, d, true)
	})
}

// through meets another group, over a context that greet binds to its leader.
func (c *Comm) through(leader int, greet func(own *comm.Context, d door) error) (*Comm, error) {
	var own *comm.Context
	made, err := c.meet(leader, func() (ch channel, err error) {
		var d door
		if own, d, err = c.Instance.openDoor(); err != nil {
			return ch, err
		}
		return channel{context: own}, greet(own, d)
	})
	if own != nil {
		own.Close()
	}
	return made, err
}

// Disconnect is Close that first waits for all that this rank has started on c. Afterwards the end or failure
// of a member of another job is nothing to this process, unless another communicator or a window has both.
func (c *Comm) Disconnect() error {
	if c == c.Instance.World {
		return errclass.Comm.Errorf("the world cannot be disconnected; call Finalize")
	} else if err := c.usable(); err != nil {
		return err
	}
	if c.context.Drain(); c.inter != nil {
		c.inter.context.Drain()
	}
	err := c.Close()
	c.Instance.Engine.Part(c.everyone().processes)
	return cmp.Or(err, c.Instance.Engine.Err())
}
