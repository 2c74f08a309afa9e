package check

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/wireup/finding"
)

// Finalize precedes the world's last collective. stay says that this rank has a session that may still be open.
func (c *Comm) Finalize(stay bool) error {
	var last Collective
	last.Kind = comm.Finalize
	if !stay && !c.k.alone() {
		c.k.audit(c.k.Here()) // at once, since the others may never come
	}
	return c.Agree(last)
}

// Leave follows that collective, if the ranks leave the job. No receive can be posted any more, so it reports the
// messages that still wait for one.
func (c *Comm) Leave() error {
	k := c.k
	var held []finding.Finding
	hold := func(in *[]finding.Finding) {
		k.reporting.Lock()
		defer k.reporting.Unlock()
		k.held = in
	}
	if k.alone() {
		hold(&held)
	}
	k.audit(k.Here())
	k.leaving.Store(true)
	k.engine.Recall()
	for hold(nil); k.doomed.Load(); {
		comm.SleepUnseen(watchTick)
	}
	if c.collectives.Revoked() {
		c.print(held)
		return nil
	}
	var err error
	if k.alone() {
		err = c.gather(held)
	}
	return cmp.Or(err, c.runner.Run(new(coll.Call))) // until then, peers may be recalling theirs
}

// gather has rank 0 fold what all have found as they leave, which is most often the same.
func (c *Comm) gather(own []finding.Finding) error {
	for i := range own {
		own[i] = c.k.resolved(own[i])
	}
	var parts []coll.Part
	if len(own) > 0 {
		encoded, _ := json.Marshal(own) // which has only strings and numbers
		parts = []coll.Part{{Rank: 0, Data: datatype.Raw(encoded)}}
	}
	received, err := c.exchange(parts)
	var all []finding.Finding
	for _, encoded := range received {
		var theirs []finding.Finding
		err = cmp.Or(err, json.Unmarshal(encoded, &theirs))
		all = append(all, theirs...)
	}
	c.print(all)
	return err
}

func (c *Comm) print(all []finding.Finding) {
	var folder finding.Folder
	for _, f := range all {
		folder.Add(c.k.resolved(f))
	}
	for _, text := range folder.Take() {
		fmt.Fprintln(os.Stderr, "mpi:", text.Lines)
	}
}

// exchange is a collective that returns what other ranks have for this one.
func (c *Comm) exchange(parts []coll.Part) (received [][]byte, err error) {
	err = c.runner.Exchange(datatype.Raw(nil).Element, parts, func(s comm.Status) datatype.Buffer {
		received = append(received, datatype.Aligned(s.Size))
		return datatype.Raw(received[len(received)-1])
	})
	return received, err
}

// receive returns a note of any length.
func (c *Comm) receive(from, tag int) ([]byte, error) {
	m, err := c.collectives.Sparse().Mprobe(context.Background(), from, tag)
	if err != nil {
		return nil, err
	}
	note := datatype.Aligned(m.Status.Size)
	_, err = m.Recv(datatype.Raw(note))
	return note, err
}
