package face

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// getenv is C's. Go's own misses what the program has set.
func (l *Library) getenv(name string) string {
	var pinner runtime.Pinner // which puts the memory where it does not move
	defer pinner.Unpin()
	text := append([]byte(name), 0)
	pinner.Pin(&text[0])
	if value := Address(l.callC(Address(l.setup.Getenv), [6]uintptr{uintptr(unsafe.Pointer(&text[0]))})); value != 0 {
		return value.text()
	}
	return ""
}

// GetProcessorName is MPI_Get_processor_name.
func (l *Library) GetProcessorName() (string, error) { return os.Hostname() }

// GetVersion is MPI_Get_version.
func (l *Library) GetVersion() (version, subversion int, err error) {
	version, subversion = l.setup.ABI.Version()
	return version, subversion, nil
}

// GetLibraryVersion is MPI_Get_library_version.
func (l *Library) GetLibraryVersion() (string, error) { return api.LibraryVersion, nil }

// InfoCreateEnv is MPI_Info_create_env. It knows the command without being told.
func (l *Library) InfoCreateEnv(int, Address) (*Info, error) {
	info := new(Info)
	l.describeStart(info)
	return info, nil
}

// describeStart fills in how the process was started, as far as that can be found out.
func (l *Library) describeStart(info *Info) {
	line, _ := os.ReadFile("/proc/self/cmdline") // each of these leaves its key out if it fails
	command, args, _ := strings.Cut(strings.TrimSuffix(string(line), "\x00"), "\x00")
	host, _ := os.Hostname()
	folder, _ := os.Getwd()
	for _, e := range []entry{
		{"command", command}, {"argv", strings.ReplaceAll(args, "\x00", " ")}, {"host", host}, {"wdir", folder},
		{"mpi_memory_alloc_kinds", "mpi,system"},
	} {
		if e.value != "" {
			info.set(e.key, e.value[:min(len(e.value), l.constant("MAX_INFO_VAL")-1)])
		}
	}
}

// AllocMem is MPI_Alloc_mem.
func (l *Library) AllocMem(size int, info *Info) (Address, error) {
	alignment, err := alignmentIn(info)
	if err != nil {
		return 0, err
	} else if size < 0 {
		return 0, errclass.Arg.Errorf("the size %d is negative", size)
	}
	at := Address(l.callC(Address(l.setup.Alloc), [6]uintptr{uintptr(alignment), uintptr(max(size, 1)+alignment-1) &^ uintptr(alignment-1)}))
	if at == 0 {
		return 0, errclass.NoMem.Errorf("%d bytes cannot be had", size)
	}
	l.allocations.Store(at, nil)
	return at, nil
}

// alignmentIn returns what an info asks of new memory, and at least a cache line.
func alignmentIn(info *Info) (int, error) {
	const line = 64
	value, given := info.get("mpi_minimum_memory_alignment")
	if !given {
		return line, nil
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 || n&(n-1) != 0 {
		return 0, errclass.InfoValue.Errorf("mpi_minimum_memory_alignment is %q, and must be a power of two", value)
	}
	return max(n, line), nil
}

// FreeMem is MPI_Free_mem.
func (l *Library) FreeMem(at Address) error {
	if _, known := l.allocations.LoadAndDelete(at); !known && at != 0 {
		return errclass.Base.Errorf("the memory is not from MPI_Alloc_mem, or has been freed")
	}
	l.call(Address(l.setup.Free), uintptr(at))
	return nil
}

// NoGPU is MPIX_GPU_query_support.
func (l *Library) NoGPU(int) (bool, error) { return false, nil }

// Unsupported answers a vendor's own function on a communicator.
func (l *Library) Unsupported(*Comm) error { return l.UnsupportedAlone() }

// UnsupportedAlone answers any other.
func (l *Library) UnsupportedAlone() error {
	return errclass.UnsupportedOperation.Errorf("this is no part of the MPI standard, and muster's library lacks it; run with --libmpi own")
}
