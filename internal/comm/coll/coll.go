// Package coll holds the algorithms of the collectives. They see other ranks only
// through a [Team], so they can be run and counted without an engine.
//
// Every algorithm is correct even if each send waits for its receive.
package coll

// Team is one rank's view of the ranks in a collective. Messages between two ranks
// arrive in order, and a message must fill its destination exactly.
type Team interface {
	Rank() int
	Size() int
	Send(src []byte, to int) error
	Recv(dst []byte, from int) error
	Exchange(dst []byte, from int, src []byte, to int) error
	// Scratch returns n bytes that last until the next call.
	Scratch(n int) []byte
}

// Barrier returns once all ranks have entered it. It is the dissemination algorithm.
func Barrier(t Team) error {
	rank, size := t.Rank(), t.Size()
	for step := 1; step < size; step *= 2 {
		if err := t.Exchange(nil, (rank-step+size)%size, nil, (rank+step)%size); err != nil {
			return err
		}
	}
	return nil
}

// Bcast copies root's buf to all ranks, down a binomial tree.
func Bcast(t Team, buf []byte, root int) error {
	size := t.Size()
	place := (t.Rank() - root + size) % size
	step := 1
	for step < size && place&step == 0 {
		step *= 2
	}
	if place != 0 {
		if err := t.Recv(buf, (place-step+root)%size); err != nil {
			return err
		}
	}
	for step /= 2; step > 0; step /= 2 {
		if place+step < size {
			if err := t.Send(buf, (place+step+root)%size); err != nil {
				return err
			}
		}
	}
	return nil
}
