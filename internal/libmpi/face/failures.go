package face

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
)

// This file has the vendors' functions for tolerating failures. The loss of a rank ends the job, so a call that
// returns has seen none.

// CommAgree is MPIX_Comm_agree.
func (l *Library) CommAgree(c *Comm, flag Address) error {
	_, err := l.agree(Blocking, c, flag)
	return err
}

// CommIagree is MPIX_Comm_iagree.
func (l *Library) CommIagree(c *Comm, flag Address) (*Request, error) {
	return l.agree(Nonblocking, c, flag)
}

func (l *Library) agree(form Form, c *Comm, flag Address) (*Request, error) {
	var k collectiveCall
	t := l.Types.named("INT")
	l.operate(&k, l.Ops.named("BAND"), t)
	if k.Dst = k.items(flag, 1, t); k.err == nil {
		k.Src = k.Dst.Clone() // an intercommunicator cannot work in place
	}
	return l.run(form, c, comm.Allreduce, &k, core.Undefined)
}

// CommShrink is MPIX_Comm_shrink.
func (l *Library) CommShrink(c *Comm) (*Comm, error) { return l.child(c)(c.Dup()) }

// CommIshrink is MPIX_Comm_ishrink.
func (l *Library) CommIshrink(c *Comm) (*Comm, *Request, error) {
	made, pending, err := c.StartDup()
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

// CommIsRevoked is MPIX_Comm_is_revoked. Nothing can revoke a communicator.
func (l *Library) CommIsRevoked(*Comm) (bool, error) { return false, nil }
