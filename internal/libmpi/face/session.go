package face

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Session is a session.
type Session struct {
	object
	instance *core.Instance
	hints    []entry
	buffer   attachedBuffer
}

// Handler reads the error handler for an object that the call makes. It takes the call's own errors too.
func (f *Frame) Handler(i int) *Errhandler {
	t, word := &f.l.Errhandlers, Handle(f.Word(i))
	if t.width == 4 {
		word = Handle(uint32(word))
	}
	h := t.resolve(f, i, word, Required)
	if h != nil {
		f.owner = new(object)
		if f.owner.errhandler.Store(h); h.serves != nil {
			f.owner.handle = h.serves.null
		}
	}
	return h
}

const (
	threadLevelKey = "thread_level"
	memoryKindsKey = "mpi_memory_alloc_kinds"
	memoryKinds    = "mpi,system"
)

// sessionHints returns what a session that asks for some gets.
func sessionHints(info *Info) ([]entry, error) {
	level, _ := info.get(threadLevelKey)
	level = cmp.Or(level, "MPI_THREAD_MULTIPLE")
	if name, ok := strings.CutPrefix(level, "MPI_"); !ok || !slices.Contains(threadLevels, name) {
		return nil, errclass.InfoValue.Errorf("%s is %q, and must be such as MPI_THREAD_MULTIPLE", threadLevelKey, level)
	}
	asked, _ := info.get(memoryKindsKey)
	kinds := []string{memoryKinds}
	for kind := range strings.SplitSeq(asked, ",") { // a narrower kind is named only to those who ask for it
		if kind == "mpi:alloc_mem" || kind == "mpi:win_allocate" || kind == "mpi:win_allocate_shared" {
			kinds = append(kinds, kind)
		}
	}
	return []entry{{threadLevelKey, level}, {memoryKindsKey, strings.Join(kinds, ",")}}, nil
}

// SessionInit is MPI_Session_init.
func (l *Library) SessionInit(info *Info, h *Errhandler) (s *Session, err error) {
	s = new(Session)
	if s.hints, err = sessionHints(info); err != nil {
		return nil, err
	} else if err := l.SessionSetErrhandler(s, h); err != nil {
		return nil, err
	}
	if s.instance, err = l.join(true); err != nil {
		l.release(h)
		return nil, err
	}
	return s, nil
}

// SessionFinalize is MPI_Session_finalize.
func (l *Library) SessionFinalize(s *Session) error {
	_, _, err := l.detach(&s.buffer)
	l.keeper.CloseSession()
	l.Sessions.remove(&s.object)
	l.release(s.errhandler.Load())
	return err
}

// SessionGetInfo is MPI_Session_get_info.
func (l *Library) SessionGetInfo(s *Session) (*Info, error) {
	return &Info{entries: slices.Clone(s.hints)}, nil
}

// processSets are the two that the standard demands.
var processSets = []string{"mpi://WORLD", "mpi://SELF"}

// processSet ignores case, as MPICH does.
func (s *Session) processSet(name string) (*core.Group, error) {
	switch {
	case strings.EqualFold(name, processSets[0]):
		return s.instance.World.Group(), nil
	case strings.EqualFold(name, processSets[1]):
		return s.instance.Alone(), nil
	}
	return nil, errclass.Arg.Errorf("there is no such process set, only %s", strings.Join(processSets, " and "))
}

// SessionGetNumPsets is MPI_Session_get_num_psets.
func (l *Library) SessionGetNumPsets(*Session, *Info) (int, error) { return len(processSets), nil }

// SessionGetNthPset is MPI_Session_get_nth_pset. It returns the room that the whole name needs.
func (l *Library) SessionGetNthPset(_ *Session, _ *Info, n, room int, name Address) (int, error) {
	switch {
	case n >= len(processSets):
		return room, errclass.Arg.Errorf("there are only %d process sets", len(processSets))
	case room < 0:
		return room, errclass.Arg.Errorf("the length %d is negative", room)
	case room > 0 && !name.real():
		return room, errNull("the place for the name")
	case room > 0:
		name.storeText(processSets[n], room)
	}
	return len(processSets[n]) + 1, nil
}

// SessionGetPsetInfo is MPI_Session_get_pset_info.
func (l *Library) SessionGetPsetInfo(s *Session, name string) (*Info, error) {
	g, err := s.processSet(name)
	if err != nil {
		return nil, err
	}
	return &Info{entries: []entry{{"mpi_size", strconv.Itoa(g.Size())}}}, nil
}

// GroupFromSessionPset is MPI_Group_from_session_pset.
func (l *Library) GroupFromSessionPset(s *Session, name string) (*Group, error) {
	g, err := s.processSet(name)
	if err != nil {
		return nil, err
	}
	return l.newGroup(g, &s.buffer), nil
}

// fromGroup checks what both creations take, and gives the communicator that create makes its handle.
func (l *Library) fromGroup(g *Group, tag string, info *Info, h *Errhandler,
	create func(*core.Instance) (*core.Comm, error)) (*Comm, error) {
	i, err := l.joined()
	switch limit := l.constant("MAX_STRINGTAG_LEN"); {
	case len(tag) > limit:
		return nil, errclass.Arg.Errorf("the tag has %d characters, and may have %d", len(tag), limit)
	case h.function != 0 && h.serves != &l.Comms.handles:
		return nil, errclass.Arg.Errorf("the handler has not been made for a communicator")
	case err != nil:
		return nil, err
	}
	made, err := create(i)
	if made == nil {
		return nil, err
	}
	c := l.newComm(made, h)
	c.sessionBuffer = g.sessionBuffer
	return c, l.CommSetInfo(c, info)
}

// CommCreateFromGroup is MPI_Comm_create_from_group.
func (l *Library) CommCreateFromGroup(g *Group, tag string, info *Info, h *Errhandler) (*Comm, error) {
	return l.fromGroup(g, tag, info, h, func(i *core.Instance) (*core.Comm, error) { return i.FromGroup(g.Group, tag) })
}

// IntercommCreateFromGroups is MPI_Intercomm_create_from_groups.
func (l *Library) IntercommCreateFromGroups(local *Group, leader int, remote *Group, remoteLeader int, tag string,
	info *Info, h *Errhandler) (*Comm, error) {
	var theirs *core.Group
	if remote != nil {
		theirs = remote.Group
	}
	return l.fromGroup(local, tag, info, h, func(i *core.Instance) (*core.Comm, error) {
		return i.IntercommFromGroups(local.Group, leader, theirs, remoteLeader, tag)
	})
}

// SessionCreateErrhandler is MPI_Session_create_errhandler.
func (l *Library) SessionCreateErrhandler(function Address) (*Errhandler, error) {
	return l.createErrhandler(&l.Sessions.handles, function)
}

// SessionGetErrhandler is MPI_Session_get_errhandler.
func (l *Library) SessionGetErrhandler(s *Session) (*Errhandler, error) {
	return s.errhandler.Load().hold(), nil
}

// SessionSetErrhandler is MPI_Session_set_errhandler.
func (l *Library) SessionSetErrhandler(s *Session, h *Errhandler) error {
	return l.setErrhandler(&l.Sessions.handles, &s.object, h)
}

// SessionCallErrhandler is MPI_Session_call_errhandler.
func (l *Library) SessionCallErrhandler(_ *Session, code int) error { return raised{l.errorOf(code)} }

// SessionAttachBuffer is MPI_Session_attach_buffer.
func (l *Library) SessionAttachBuffer(s *Session, at Address, size int) error {
	return l.attach(&s.buffer, at, size)
}

// SessionDetachBuffer is MPI_Session_detach_buffer.
func (l *Library) SessionDetachBuffer(s *Session) (Address, int, error) { return l.detach(&s.buffer) }

// SessionFlushBuffer is MPI_Session_flush_buffer.
func (l *Library) SessionFlushBuffer(s *Session) error { return l.flush(&s.buffer) }

// SessionIflushBuffer is MPI_Session_iflush_buffer.
func (l *Library) SessionIflushBuffer(s *Session) (*Request, error) {
	return l.iflush(&s.object, &s.buffer)
}
