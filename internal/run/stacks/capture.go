package stacks

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"

	"github.com/muster-mpi/muster/internal/run/proc"
)

// These bound the bytes that are copied of the main thread's stack, which may hold a Fortran program's arrays,
// of another's, and of all. Frames beyond are not shown.
const maxMainStack, maxOtherStack, maxStacks = 64 << 20, 8 << 20, 128 << 20

// architecture says where the kernel's set of general registers has some.
type architecture struct {
	machine           elf.Machine
	count, pc, sp, fp int
	link, thread      int // the return address and the thread pointer, or -1
}

func thisArchitecture() (architecture, error) {
	switch runtime.GOARCH {
	case "amd64":
		return architecture{machine: elf.EM_X86_64, count: 27, pc: 16, sp: 19, fp: 4, link: -1, thread: 21}, nil
	case "arm64":
		return architecture{machine: elf.EM_AARCH64, count: 34, pc: 32, sp: 31, fp: 29, link: 30, thread: -1}, nil
	}
	return architecture{}, fmt.Errorf("muster cannot take stacks on %s; attach gdb by hand", runtime.GOARCH)
}

// registersAt returns registers from which an unwinder can go on in a function that has called another.
func (a architecture) registersAt(sp, pc, fp uint64) []uint64 {
	r := make([]uint64, a.count)
	r[a.sp], r[a.pc], r[a.fp] = sp, pc, fp
	return r
}

// capture is a copy of all that it takes to unwind a process's stacks.
type capture struct {
	architecture
	process  *process
	threads  []captured // the main one first
	segments []segment
	modules  []*module // those that a stack may return to
	auxv     []byte
}

// captured is a thread or a goroutine.
type captured struct {
	registers []uint64
	top       uint64 // of its stack
	running   bool
	script    []Frame
}

// segment is some whole pages of memory.
type segment struct {
	address uint64
	bytes   []byte
}

func (p *process) capture() (c *capture, err error) {
	c = &capture{process: p}
	if c.architecture, err = thisArchitecture(); err != nil {
		return nil, err
	}
	// Files are read before the process is stopped.
	var golang *goRuntime
	if p.exe != nil {
		golang = p.exe.golang()
	}
	python := findPython(p)
	_, originOffset := p.export("muster_origin_offset", isMPILibrary)
	err = whileHeld(p.pid, func(held []*tracee) {
		scripts := python.frames()
		for _, t := range held {
			registers := c.registersOf(t, originOffset)
			c.threads = append(c.threads, captured{registers, p.at(registers[c.sp]).end, t.running, scripts[t.tid]})
		}
		if goroutines := golang.goroutines(c); goroutines != nil {
			c.threads = goroutines
		}
		c.copyStacks()
	})
	if err != nil {
		return nil, err
	}
	c.copyModules()
	c.auxv, _ = proc.ReadFile(fmt.Sprintf("/proc/%d/auxv", p.pid)) // gdb finds only the vDSO by it
	return c, nil
}

// registersOf returns a thread's registers. For one that runs the Go code of our library, on a stack that leads
// nowhere, it returns those of its call into that. front/unwind.c keeps them, and a variable says where.
func (c *capture) registersOf(t *tracee, originOffset uint64) []uint64 {
	const generalSet, armThreadSet = uintptr(elf.NT_PRSTATUS), 0x401
	if !t.stopped {
		sp, pc := t.inKernel()
		return c.registersAt(sp, pc, 0)
	}
	p, registers := c.process, t.registers(generalSet, c.count)
	if originOffset == 0 {
		return registers
	}
	var self uint64
	if c.thread >= 0 {
		self = registers[c.thread]
	} else {
		self = t.registers(armThreadSet, 1)[0]
	}
	if origin := p.word(self + p.word(originOffset)); origin != 0 {
		return c.registersAt(p.word(origin), p.word(origin+8), p.word(origin+16))
	}
	return registers
}

func (c *capture) copyStacks() {
	const redZone = 128
	most, left := uint64(maxMainStack), uint64(maxStacks)
	for _, t := range c.threads {
		if sp := t.registers[c.sp]; sp < t.top {
			from := max(sp-redZone, c.process.at(sp).start) &^ (page - 1)
			bytes := c.process.read(from, wholePages(min(t.top-from, most, left)))
			c.segments, left = append(c.segments, segment{from, bytes}), left-uint64(len(bytes))
		}
		most = maxOtherStack
	}
}

// copyModules adds the headers by which a debugger knows the binaries, of which a program may have hundreds.
// It takes only those whose code some register or word of a stack points to.
func (c *capture) copyModules() {
	p := c.process
	consider := func(address uint64) {
		if m := p.at(address); m.code && m.module != nil && !slices.Contains(c.modules, m.module) {
			c.modules = append(c.modules, m.module)
		}
	}
	for _, t := range c.threads {
		for _, value := range t.registers {
			consider(value)
		}
	}
	for _, s := range c.segments {
		for i := 0; i+8 <= len(s.bytes); i += 8 {
			consider(binary.NativeEndian.Uint64(s.bytes[i:]))
		}
	}
	for _, m := range c.modules {
		size := uint64(page)
		if m.name == vdso { // which has no file
			size = p.at(m.start).end - m.start
		}
		c.segments = append(c.segments, segment{m.start, p.read(m.start, size)})
	}
}
