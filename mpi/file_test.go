package mpi_test

import (
	"encoding/binary"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/mpi"
)

func openFile(t testing.TB, c *mpi.Comm, name string, flag int) *mpi.File {
	f, err := mpi.OpenFile(c, name, flag)
	check(t, err)
	return f
}

const anew = os.O_RDWR | os.O_CREATE | os.O_TRUNC

// Each rank writes columns of a 5 x 4 x 6 array from inside a frame, and reads a plane.
func TestSubarraysInAFile(t *testing.T) {
	name, global := filepath.Join(t.TempDir(), "array"), []int{5, 4, 6}
	run(t, 3, func(t testing.TB, c *mpi.Comm) {
		f := openFile(t, c, name, anew)
		own := mpi.Subarray[int32]{
			Data: make([]int32, 5*4*4), Dims: []int{5, 4, 4}, Start: []int{0, 0, 1}, Count: []int{5, 4, 2},
		}
		for row := range 5 * 4 {
			copy(own.Data[4*row:], []int32{-1, int32(6*row + 2*c.Rank()), int32(6*row + 2*c.Rank() + 1), -1})
		}
		check(t, mpi.WriteSubarray(f, own, 3, global, []int{0, 0, 2 * c.Rank()}))
		check(t, mpi.WriteAt(f, []byte{'a' + byte(c.Rank())}, int64(c.Rank())))

		plane := mpi.Subarray[int32]{
			Data: make([]int32, 5*6), Dims: []int{5, 1, 6}, Start: []int{0, 0, 0}, Count: []int{5, 1, 6},
		}
		check(t, mpi.ReadSubarray(f, plane, 3, global, []int{0, c.Rank(), 0}))
		for i, got := range plane.Data {
			if want := int32(i/6*24 + 6*c.Rank() + i%6); got != want {
				t.Fatalf("element %d of the plane is %d, want %d", i, got, want)
			}
		}
		check(t, f.Close())

		want := []byte("abc")
		for i := range uint32(5 * 4 * 6) {
			want = binary.NativeEndian.AppendUint32(want, i)
		}
		if got, _ := os.ReadFile(name); !slices.Equal(got, want) {
			t.Errorf("the file has %v", got)
		}
	})
}

func TestARankMayHaveNothingForAFile(t *testing.T) {
	name := filepath.Join(t.TempDir(), "file")
	run(t, 3, func(t testing.TB, c *mpi.Comm) {
		f, n := openFile(t, c, name, anew), c.Rank()
		box := mpi.Subarray[byte]{Data: []byte("abc")[n/2:], Dims: []int{n}, Start: []int{0}, Count: []int{n}}
		check(t, mpi.WriteSubarray(f, box, 0, []int{3}, []int{n / 2}))
		hollow := mpi.Subarray[struct{}]{Data: make([]struct{}, n), Dims: box.Dims, Start: box.Start, Count: box.Count}
		wantError(t, mpi.WriteSubarray(f, hollow, 9, []int{3}, []int{0}), mpi.ErrType)
		got := make([]byte, 3*min(n, 1))
		if check(t, mpi.ReadAt(f, got, 0)); string(got) != "abc"[:len(got)] {
			t.Errorf("read %q", got)
		}
		wantError(t, mpi.ReadAt(f, got, 1), io.ErrUnexpectedEOF)
		check(t, f.Close())
	})
}

// Only rank 1 ever gives what is wrong.
func TestFileErrorsReachAllRanks(t *testing.T) {
	name := filepath.Join(t.TempDir(), "file")
	run(t, 3, func(t testing.TB, c *mpi.Comm) {
		odd := c.Rank() % 2
		f := openFile(t, c, name, anew)
		check(t, mpi.WriteAt(f, []byte("four"), 0))
		wantError(t, mpi.ReadAt(f, make([]byte, 4), int64(odd)), io.ErrUnexpectedEOF)
		wantError(t, mpi.WriteAt(f, []byte("x"), int64(-odd)), mpi.ErrArgument)
		wantError(t, mpi.WriteAt(f, []string{"x"}, 0), mpi.ErrType)
		box := mpi.Subarray[byte]{Data: []byte("xx"), Dims: []int{2}, Start: []int{0}, Count: []int{2}}
		wantError(t, mpi.WriteSubarray(f, box, 0, []int{2}, []int{odd}), mpi.ErrArgument)
		check(t, f.Close())
		wantError(t, f.Close(), mpi.ErrClosed)
		wantError(t, f.Sync(), mpi.ErrClosed)
		wantError(t, mpi.WriteAt(f, []byte("x"), 0), mpi.ErrClosed)

		_, err := mpi.OpenFile(c, name+"?"[:odd], os.O_RDONLY)
		wantError(t, err, fs.ErrNotExist)
		wantError(t, err, mpi.ErrFile)
		_, err = mpi.OpenFile(c, name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
		wantError(t, err, fs.ErrExist)
		_, err = mpi.OpenFile(c, name, anew|odd*os.O_APPEND)
		wantError(t, err, mpi.ErrArgument)
		_, err = mpi.OpenFile(c, name, anew|odd*os.O_EXCL)
		wantError(t, err, mpi.ErrArgument)

		f = openFile(t, c, name, os.O_RDONLY)
		wantError(t, mpi.WriteAt(f, []byte("x"), 0), mpi.ErrFile)
		got := make([]byte, 4)
		if check(t, mpi.ReadAt(f, got, 0)); string(got) != "four" {
			t.Errorf("the calls that failed have left %q", got)
		}
		check(t, f.Close())
	})
}
