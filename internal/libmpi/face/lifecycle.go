package face

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/errclass"
)

// lifecycle is the process's place in its job, which MPI_Init and the sessions share.
type lifecycle struct {
	keeper        core.Keeper
	settings      core.Settings
	joining       sync.Mutex
	parent        *Comm                         // nil unless the job was spawned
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

// joined is for a call that has no communicator to go by.
func (l *Library) joined() (*core.Instance, error) {
	if i := l.instance.Load(); i != nil && !hasLeft(i) {
		return i, nil
	}
	return nil, l.notRunning()
}

func hasLeft(i *core.Instance) bool { return errclass.Of(i.Engine.Err()) == errclass.Finalized }

func (l *Library) engine() (*comm.Engine, error) {
	i, err := l.joined()
	if err != nil {
		return nil, err
	}
	return i.Engine, nil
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

// levelOf returns a level's place in threadLevels, or -1.
func (l *Library) levelOf(level int) int {
	return slices.IndexFunc(threadLevels, func(name string) bool { return l.constant(name) == level })
}

// InitThread is MPI_Init_thread.
func (l *Library) InitThread(_, _ Address, required int) (int, error) {
	level := l.levelOf(required)
	if level < 0 {
		return 0, errclass.Arg.Errorf("the thread level %d is unknown", required)
	} else if atomic.LoadInt32(&l.shared.Initialized) != 0 {
		return l.threadLevel, errclass.Other.Errorf("MPI_Init has been called already")
	}
	i, err := l.join(false)
	if err != nil {
		return 0, err
	}
	l.threadLevel, l.mainThread = required, unix.Gettid()
	if threadLevels[level] == "THREAD_MULTIPLE" {
		l.anyThread.Store(true)
	}
	l.defineComm("COMM_WORLD", i.World)
	l.defineComm("COMM_SELF", i.Self())
	env := l.Infos.named("INFO_ENV")
	l.describeStart(env)
	env.set("maxprocs", strconv.Itoa(i.World.Size()))
	env.set(threadLevelKey, "MPI_"+threadLevels[level])
	if name := l.config().Setting(initialHandler); name != "" {
		env.set(initialHandler, name)
	}
	atomic.StoreInt32(&l.shared.Initialized, 1)
	return required, nil
}

func (l *Library) config() comm.Config {
	config := comm.ProcessConfig()
	config.Exit = func(status int) { l.call(Address(l.setup.Exit), uintptr(status)) }
	config.Getenv, config.Program, config.Allocations = l.getenv, stalled{l}, &l.allocations
	return l.asGuest(l.settings.Over(config))
}

// initialHandler names the error handler that applies until the program sets one: as a setting, and as an info key.
const initialHandler = "mpi_initial_errhandler"

// join is for MPI_Init, or for a session.
func (l *Library) join(session bool) (*core.Instance, error) {
	l.joining.Lock()
	defer l.joining.Unlock()
	switch name := strings.TrimPrefix(strings.ToUpper(l.config().Setting(initialHandler)), "MPI_ERRORS_"); name {
	case "RETURN", "ABORT":
		l.initial.Store(l.Errhandlers.named("ERRORS_" + name))
	}
	var i *core.Instance
	var err error
	l.aside(func() { i, err = l.keeper.Open(l.config(), session) })
	if err != nil {
		return nil, err
	}
	if session {
		l.anyThread.Store(true)
		l.stay()
	}
	if i != l.instance.Load() {
		l.adopt(i)
	}
	return i, nil
}

// stay has the front call Exit.
func (l *Library) stay() { atomic.StoreInt32(&l.shared.Staying, int32(os.Getpid())) }

// Exit leaves the job as the process ends, if the program has finalized all that it has opened. It reports
// whether the process must not end in success.
func (l *Library) Exit() (failed bool) {
	l.call(Address(l.setup.Flush))
	if err := l.keeper.Exit(); err != nil {
		l.abort(1, fmt.Sprint("leaving the job: ", err))
	}
	return l.check != nil && l.exitChecked()
}

// adopt sets up what depends on the job.
func (l *Library) adopt(i *core.Instance) {
	known := func(n int, ok bool) *int32 {
		if !ok {
			return nil
		}
		return new(int32(n))
	}
	if l.parent = l.newComm(i.Parent, l.initial.Load()); l.parent != nil {
		l.parent.SetName("MPI_COMM_PARENT")
	}
	l.noteLastClass()
	l.jobAttributes = map[int]*int32{
		l.constant("TAG_UB"): new(int32(core.MaxTag)), l.constant("HOST"): new(int32(l.procNull)),
		l.constant("IO"): new(int32(l.anySource)), l.constant("WTIME_IS_GLOBAL"): new(int32(0)),
		l.constant("LASTUSEDCODE"): &l.codes.last, l.constant("APPNUM"): known(i.Program()),
		l.constant("UNIVERSE_SIZE"): known(i.Universe()),
	}
	l.openHeap(i.Engine)
	l.instance.Store(i)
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
			left, err := l.keeper.CloseWorld()
			if left {
				l.closeHeap()
			} else {
				l.stay()
			}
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
	if i != nil && !hasLeft(i) {
		i.Engine.Abort(code)
	}
	l.call(Address(l.setup.Exit), uintptr(code))
}
