package face

import (
	"os"
	"runtime"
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
		{memoryKindsKey, memoryKinds},
	} {
		if e.value != "" {
			info.set(e.key, e.value[:min(len(e.value), l.constant("MAX_INFO_VAL")-1)])
		}
	}
}

// NoGPU is MPIX_GPU_query_support.
func (l *Library) NoGPU(int) (bool, error) { return false, nil }

// Unsupported answers a vendor's own function on a communicator.
func (l *Library) Unsupported(*Comm) error { return l.UnsupportedAlone() }

// UnsupportedAlone answers any other.
func (l *Library) UnsupportedAlone() error {
	return errclass.UnsupportedOperation.Errorf("this is no part of the MPI standard, and muster's library lacks it; run with --libmpi own")
}
