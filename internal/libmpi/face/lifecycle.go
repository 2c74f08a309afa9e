package face

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// lifecycle is the state of MPI_Init and MPI_Finalize.
type lifecycle struct {
	instance      atomic.Pointer[core.Instance] // nil until the rank has joined its job
	threadLevel   int
	mainThread    int
	jobAttributes map[int]*int32 // the predefined ones, by key; nil for one that has no value
}

// notRunning says why the world does not exist.
func (l *Library) notRunning() error {
	if atomic.LoadInt32(&l.shared.Finalized) != 0 {
		return errclass.Finalized.Errorf("MPI_Finalize has been called")
	}
	return errclass.Other.Errorf("MPI_Init has not been called")
}

func (l *Library) engine() (*comm.Engine, error) {
	if i := l.instance.Load(); i != nil {
		return i.Engine, nil
	}
	return nil, l.notRunning()
}

// Initialized is MPI_Initialized.
func (l *Library) Initialized() (bool, error) {
	return atomic.LoadInt32(&l.shared.Initialized) != 0, nil
}

// Finalized is MPI_Finalized.
func (l *Library) Finalized() (bool, error) { return atomic.LoadInt32(&l.shared.Finalized) != 0, nil }

// Init is MPI_Init.
func (l *Library) Init(argc, argv Address) error {
	_, err := l.InitThread(argc, argv, l.constant("THREAD_SINGLE"))
	return err
}

// threadLevels are the names of the levels, rising.
var threadLevels = []string{"THREAD_SINGLE", "THREAD_FUNNELED", "THREAD_SERIALIZED", "THREAD_MULTIPLE"}

// InitThread is MPI_Init_thread.
func (l *Library) InitThread(_, _ Address, required int) (int, error) {
	level := slices.IndexFunc(threadLevels, func(name string) bool { return l.constant(name) == required })
	if level < 0 {
		return 0, errclass.Arg.Errorf("the thread level %d is unknown", required)
	} else if atomic.LoadInt32(&l.shared.Initialized) != 0 {
		return l.threadLevel, errclass.Other.Errorf("MPI_Init has been called already")
	}
	i, err := l.join()
	if err != nil {
		return 0, err
	}
	l.threadLevel, l.mainThread = required, unix.Gettid()
	l.defineComm("COMM_WORLD", i.World)
	l.defineComm("COMM_SELF", i.Self())
	env := l.Infos.named("INFO_ENV")
	l.describeStart(env)
	env.set("maxprocs", strconv.Itoa(i.World.Size()))
	env.set("thread_level", "MPI_"+threadLevels[level])
	atomic.StoreInt32(&l.shared.Initialized, 1)
	return required, nil
}

func (l *Library) join() (*core.Instance, error) {
	// The program's thread keeps a processor while it computes, and the library's goroutines need another.
	runtime.GOMAXPROCS(4)
	config := comm.ProcessConfig()
	config.OwnThreads = true
	config.Exit = func(status int) { l.call(Address(l.setup.Exit), uintptr(status)) }
	config.Getenv = func(name string) string {
		if name == stall.Variable { // a report goes by Go's stacks, and would not see C's threads
			return ""
		}
		return l.getenv(name)
	}
	i, err := core.Init(config)
	if err != nil {
		return nil, err
	}
	l.noteLastClass()
	l.jobAttributes = map[int]*int32{
		l.constant("TAG_UB"): new(int32(core.MaxTag)), l.constant("HOST"): new(int32(l.procNull)),
		l.constant("IO"): new(int32(l.anySource)), l.constant("WTIME_IS_GLOBAL"): new(int32(0)),
		l.constant("LASTUSEDCODE"): &l.codes.last, l.constant("APPNUM"): nil, l.constant("UNIVERSE_SIZE"): nil,
	}
	l.instance.Store(i)
	return i, nil
}

// Finalize is MPI_Finalize.
func (l *Library) Finalize() error {
	world, self := l.Comms.named("COMM_WORLD"), l.Comms.named("COMM_SELF")
	if world == nil {
		return l.notRunning()
	}
	return l.deleteAttributes(&self.attributes, self.handle, func() error {
		return l.deleteAttributes(&world.attributes, world.handle, func() error {
			l.call(Address(l.setup.Flush)) // a launcher may end this rank as soon as another has failed
			err := world.Instance.Finalize()
			atomic.StoreInt32(&l.shared.Finalized, 1)
			l.dropComm(self)
			l.dropComm(world)
			return on(&world.object, err)
		})
	})
}

// QueryThread is MPI_Query_thread.
func (l *Library) QueryThread() (int, error) { return l.threadLevel, nil }

// IsThreadMain is MPI_Is_thread_main.
func (l *Library) IsThreadMain() (bool, error) { return unix.Gettid() == l.mainThread, nil }

// Abort is MPI_Abort. It ends the whole job, whatever the communicator.
func (l *Library) Abort(_ *Comm, code int) error {
	l.abort(code, "")
	return nil
}

// abort ends the job, with a message unless that is empty.
func (l *Library) abort(code int, message string) {
	l.call(Address(l.setup.Flush))
	i, prefix := l.instance.Load(), "mpi:"
	if i != nil {
		prefix = fmt.Sprintf("mpi: rank %d:", i.World.Rank())
	}
	if message != "" {
		fmt.Fprintln(os.Stderr, prefix, message)
	}
	if i != nil && atomic.LoadInt32(&l.shared.Finalized) == 0 {
		i.Engine.Abort(code)
	}
	l.call(Address(l.setup.Exit), uintptr(code))
}
