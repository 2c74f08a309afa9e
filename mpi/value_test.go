package mpi_test

import (
	"encoding/gob"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

type record struct {
	Name   string
	Scores map[string][]float64
	Next   *record
	Shape  fmt.Stringer
}

type side int

func (s side) String() string { return fmt.Sprint("side ", int(s)) }

// recordOf is long on one rank, so that it needs a rendezvous.
func recordOf(rank int) record {
	return record{
		Name: strings.Repeat("r", 1+rank%3/2*100_000), Scores: map[string][]float64{"a": {float64(rank)}},
		Next: &record{Name: "next"}, Shape: side(rank),
	}
}

func wantEqual[T any](t testing.TB, got, want T) {
	if t.Helper(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %.200v, want %.200v", got, want)
	}
}

func TestValues(t *testing.T) {
	gob.Register(side(0))
	run(t, 3, func(t testing.TB, c *mpi.Comm) {
		rank, all := c.Rank(), []record{recordOf(0), recordOf(1), recordOf(2)}
		switch rank {
		case 2:
			check(t, mpi.SendValue(c, all[2], 0, 4))
			check(t, mpi.SendValue[*record](c, nil, 0, 5))
		case 0:
			got, s, err := mpi.RecvValue[record](c, mpi.AnySource, mpi.AnyTag)
			check(t, err)
			wantEqual(t, got, all[2])
			wantInts(t, "status", []int{s.Source, s.Tag}, 2, 4)
			none, _, err := mpi.RecvValue[*record](c, 2, 5)
			wantEqual(t, []any{none, err}, []any{(*record)(nil), nil})
		}
		wantEqual(t, must(mpi.BcastValue(c, all[rank], 2)), all[2])
		wantEqual(t, must(mpi.AllgatherValues(c, all[rank])), all)
		wantEqual(t, must(mpi.GatherValues(c, all[rank], 1)), map[int][]record{1: all}[rank])
		wantEqual(t, must(mpi.ScatterValues(c, map[int][]record{1: all}[rank], 1)), all[rank])
		wantEqual(t, must(mpi.AllgatherValues(c, "")), []string{"", "", ""})
		text, s, err := mpi.RecvValue[string](c, mpi.ProcNull, 0)
		wantEqual(t, []any{text, s.Source, err, mpi.SendValue(c, "x", mpi.ProcNull, 0)}, []any{"", mpi.ProcNull, nil, nil})
	})
}

func TestValuesThatCannotTravel(t *testing.T) {
	type unregistered struct{ fmt.Stringer }
	mpitest.Run(t, 3, func(t testing.TB, c *mpi.Comm) {
		if err := mpi.Send(c, []string{"a"}, 0, 0); !strings.Contains(fmt.Sprint(err), "SendValue") {
			t.Errorf("%v does not point to SendValue", err)
		}
		// Only rank 1's fails, and no rank is left waiting.
		var own record
		if c.Rank() == 1 {
			own.Shape = unregistered{}
			wantError(t, mpi.SendValue(c, own, 0, 0), mpi.ErrType)
		}
		_, err := mpi.BcastValue(c, own, 1)
		wantError(t, err, mpi.ErrType)
		_, err = mpi.AllgatherValues(c, own)
		wantError(t, err, mpi.ErrType)
		if _, err = mpi.GatherValues(c, own, 0); c.Rank() < 2 {
			wantError(t, err, mpi.ErrType)
		}
		_, err = mpi.ScatterValues(c, []record{{}, own, {}}, 1)
		wantError(t, err, mpi.ErrType)
		if _, err = mpi.ScatterValues(c, []int{1}, 0); err == nil {
			t.Error("one value was scattered to three ranks")
		}
		_, err = mpi.BcastValue(c, 1, 3)
		wantError(t, err, mpi.ErrArgument)

		// Values and slices do not mix, and neither do values of unlike types.
		self := c.Rank()
		check(t, mpi.SendValue(c, "text", self, 0))
		check(t, mpi.SendValue(c, "text", self, 0))
		check(t, mpi.Send(c, []byte("text"), self, 0))
		_, err = mpi.Recv(c, make([]byte, 1000), self, 0)
		wantError(t, err, mpi.ErrType)
		for range 2 {
			_, _, err = mpi.RecvValue[int](c, self, 0)
			wantError(t, err, mpi.ErrType)
		}
		check(t, c.Barrier())
	})
}

func TestRecvNew(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		for _, n := range sizes {
			if c.Rank() == 0 {
				check(t, mpi.Send(c, noise(n, n), 1, n))
				continue
			}
			got, s, err := mpi.RecvNew[byte](c, mpi.AnySource, mpi.AnyTag)
			if err != nil || !slices.Equal(got, noise(n, n)) || s != (mpi.Status{Tag: n, Count: n}) {
				t.Errorf("%d bytes arrived as %d, with %+v and %v", n, len(got), s, err)
			}
		}
		check(t, mpi.Send(c, []int32{1}, c.Rank(), 0))
		_, _, err := mpi.RecvNew[float32](c, c.Rank(), 0)
		wantError(t, err, mpi.ErrType)
	})
}

func TestExchange(t *testing.T) {
	// slice is what one rank has for another in a round, or nil.
	slice := func(round, from, to int) []byte {
		if (round+from*from+3*to)%3 != 0 {
			return nil
		}
		return noise(round+from+9*to, (round+from)%4*(round+to)%5*9000)
	}
	for _, n := range []int{1, 6} {
		run(t, n, func(t testing.TB, c *mpi.Comm) {
			for round := range 30 {
				out, want := map[int][]byte{mpi.ProcNull: {1}}, map[int][]byte{}
				for peer := range n {
					if s := slice(round, c.Rank(), peer); s != nil {
						out[peer] = s
					}
					if s := slice(round, peer, c.Rank()); s != nil {
						want[peer] = s
					}
				}
				if got := must(mpi.Exchange(c, out)); !maps.EqualFunc(got, want, slices.Equal) {
					t.Fatalf("round %d: got slices from %v, want from %v", round, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
				}
			}
			_, err := mpi.Exchange(c, map[int][]int{n: nil})
			wantError(t, err, mpi.ErrArgument)
			_, err = mpi.Exchange[string](c, nil)
			wantError(t, err, mpi.ErrType)
		})
	}
}

// via sends a value to the rank itself, and receives it as another type.
func via[To, From any](c *mpi.Comm, v From) (got To, err error) {
	if err = mpi.SendValue(c, v, c.Rank(), 0); err == nil {
		got, _, err = mpi.RecvValue[To](c, c.Rank(), 0)
	}
	return got, err
}

func wantIntact[T any](t testing.TB, c *mpi.Comm, values ...T) {
	t.Helper()
	for _, v := range values {
		wantEqual(t, must(via[T](c, v)), v)
	}
}

func TestZerosAndNilsArriveAsTheyAre(t *testing.T) {
	gob.Register(side(0))
	mpitest.Run(t, 1, func(t testing.TB, c *mpi.Comm) {
		wantIntact(t, c, nil, new(0), new(1))
		wantIntact(t, c, nil, new(""))
		wantIntact(t, c, nil, new(new(false)))
		wantIntact(t, c, nil, &record{})
		wantIntact(t, c, nil, map[string]int{}, map[string]int{"": 0})
		wantIntact(t, c, nil, []int{0})
		wantIntact[any](t, c, nil, 0, "")
		wantIntact[fmt.Stringer](t, c, nil, side(0))
		wantIntact(t, c, struct{}{})
		wantEqual(t, must(via[**int](c, new((*int)(nil)))), nil)
		if !math.Signbit(must(via[float64](c, math.Copysign(0, -1)))) {
			t.Error("-0.0 has lost its sign")
		}
	})
}

func TestAValueOfAnUnrelatedTypeIsRefused(t *testing.T) {
	type result struct{ Sum float64 }
	mpitest.Run(t, 1, func(t testing.TB, c *mpi.Comm) {
		second := func(_ any, err error) error { return err }
		for _, err := range []error{
			second(via[result](c, record{Name: "a"})), second(via[*result](c, &record{})), second(via[result](c, record{})),
			second(via[int](c, (*int)(nil))), second(via[map[int]int](c, map[string]int(nil))), second(via[string](c, 0)),
		} {
			wantError(t, err, mpi.ErrType)
		}
		check(t, mpi.Send(c, []byte{}, 0, 0))
		_, _, err := mpi.RecvValue[int](c, 0, 0)
		wantError(t, err, mpi.ErrType)
		wantEqual(t, must(via[struct{ Name string }](c, record{Name: "a"})).Name, "a")
	})
}
