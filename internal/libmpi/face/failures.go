package face

import (
	"context"
	"errors"

	"github.com/muster-mpi/muster/internal/comm"
)

// This file has the vendors' functions for tolerating failures. The loss of a rank ends the job, so a call that
// returns has seen none.

// CommRevoke is MPIX_Comm_revoke.
func (l *Library) CommRevoke(c *Comm) error { return c.Revoke() }

// CommIsRevoked is MPIX_Comm_is_revoked.
func (l *Library) CommIsRevoked(c *Comm) (bool, error) { return c.Revoked(), nil }

// CommAgree is MPIX_Comm_agree.
func (l *Library) CommAgree(c *Comm, flag Address) error {
	pending, err := l.startAgree(c, flag)
	if err == nil {
		_, err = c.Instance.Engine.Wait(context.Background(), pending)
	}
	return err
}

// CommIagree is MPIX_Comm_iagree.
func (l *Library) CommIagree(c *Comm, flag Address) (*Request, error) {
	pending, err := l.startAgree(c, flag)
	if err != nil {
		return nil, err
	}
	return l.started(c, collective, 0, pending), nil
}

func (l *Library) startAgree(c *Comm, flag Address) (comm.Request, error) {
	var k collectiveCall
	t := l.Types.named("INT")
	l.operate(&k, l.Ops.named("BAND"), t)
	if k.Dst = k.items(flag, 1, t); k.err != nil {
		return comm.Request{}, k.err
	}
	k.Src = k.Dst.Clone() // an intercommunicator cannot work in place
	return c.StartAgree(&k.Call)
}

// CommShrink is MPIX_Comm_shrink.
func (l *Library) CommShrink(c *Comm) (*Comm, error) {
	made, pending, err := c.StartShrink()
	if err != nil {
		return nil, err
	} else if _, err := c.Instance.Engine.Wait(context.Background(), pending); err != nil {
		return nil, errors.Join(err, made.Close())
	}
	return l.child(c)(made, nil)
}

// CommIshrink is MPIX_Comm_ishrink.
func (l *Library) CommIshrink(c *Comm) (*Comm, *Request, error) {
	made, pending, err := c.StartShrink()
	if err != nil {
		return nil, nil, err
	}
	shrunk, err := l.child(c)(made, nil)
	return shrunk, l.started(c, collective, 0, pending), err
}

// CommGetFailed is MPIX_Comm_get_failed and MPIX_Comm_failure_get_acked.
func (l *Library) CommGetFailed(*Comm) (*Group, error) { return l.Groups.named("GROUP_EMPTY"), nil }

// CommAckFailed is MPIX_Comm_ack_failed.
func (l *Library) CommAckFailed(*Comm, int) (int, error) { return 0, nil }

// CommFailureAck is MPIX_Comm_failure_ack.
func (l *Library) CommFailureAck(*Comm) error { return nil }
