package face

import (
	"math"

	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// PsendInit is MPI_Psend_init.
func (l *Library) PsendInit(
	buf Address, partitions, count int, t *Type, to, tag int, c *Comm, _ *Info,
) (*Request, error) {
	return l.partitioned(c, sending, buf, partitions, count, t, func(b datatype.Buffer) (*core.Partitioned, error) {
		return c.PsendInit(b, partitions, to, tag)
	})
}

// PrecvInit is MPI_Precv_init.
func (l *Library) PrecvInit(
	buf Address, partitions, count int, t *Type, from, tag int, c *Comm, _ *Info,
) (*Request, error) {
	return l.partitioned(c, receiving, buf, partitions, count, t, func(b datatype.Buffer) (*core.Partitioned, error) {
		return c.PrecvInit(b, partitions, from, tag)
	})
}

func (l *Library) partitioned(c *Comm, role role, buf Address, partitions, count int, t *Type,
	init func(datatype.Buffer) (*core.Partitioned, error),
) (*Request, error) {
	if count < 0 || count > math.MaxInt/max(partitions, 1) {
		return nil, errclass.Count.Errorf("there cannot be %d partitions of %d items", partitions, count)
	}
	b, err := t.items(buf, partitions*count)
	if err != nil {
		return nil, err
	}
	p, err := init(b)
	r, err := l.persistent(c, role, b.Size, p.Persistent, err)
	if err == nil {
		r.partitioned = p
	}
	return r, err
}

var errNotPartitioned = errclass.Request.Errorf("the request is not partitioned")

// Pready is MPI_Pready.
func (l *Library) Pready(partition int, r *Request) error {
	return l.PreadyRange(partition, partition, r)
}

// PreadyRange is MPI_Pready_range.
func (l *Library) PreadyRange(low, high int, r *Request) (err error) {
	if r.partitioned == nil {
		err = errNotPartitioned
	} else if low > high {
		err = errclass.Arg.Errorf("the range of partitions from %d to %d runs backwards", low, high)
	}
	for partition := low; partition <= high && err == nil; partition++ {
		err = r.partitioned.Ready(partition)
	}
	return on(r.owner, err)
}

// PreadyList is MPI_Pready_list.
func (l *Library) PreadyList(_ int, partitions []int, r *Request) error {
	for _, partition := range partitions {
		if err := l.Pready(partition, r); err != nil {
			return err
		}
	}
	return nil
}

// Parrived is MPI_Parrived.
func (l *Library) Parrived(r *Request, partition int) (bool, error) {
	if r == nil {
		return true, nil
	} else if r.partitioned == nil {
		return false, on(r.owner, errNotPartitioned)
	}
	arrived, err := r.partitioned.Arrived(partition)
	return arrived, on(r.owner, err)
}
