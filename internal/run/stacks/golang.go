package stacks

import (
	"debug/dwarf"
	"debug/elf"
	"slices"
)

// maxGoroutines bounds those that are looked at, the oldest first.
const maxGoroutines = 512

// goRuntime says where a Go program keeps its goroutines. A thread's stack would show none that waits.
type goRuntime struct {
	all    uint64            // the address of runtime.allgs; 0 in a stripped program
	fields map[string]uint64 // offsets, by names such as "g.sched"
}

// readGoRuntime returns nil for a program in another language.
func readGoRuntime(path string) *goRuntime {
	f, err := elf.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	if f.Section(".go.buildinfo") == nil {
		return nil
	}
	r := &goRuntime{fields: map[string]uint64{}}
	symbols, _ := f.Symbols()
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "runtime.allgs" })
	data, err := f.DWARF()
	if i < 0 || err != nil {
		return r
	}
	wanted := map[string]string{"runtime.g": "g.", "runtime.m": "m.", "runtime.gobuf": "gobuf."}
	for entries := data.Reader(); len(wanted) > 0; {
		entry, err := entries.Next()
		if err != nil || entry == nil {
			return r
		}
		name, _ := entry.Val(dwarf.AttrName).(string)
		if entry.Tag != dwarf.TagStructType || wanted[name] == "" {
			continue
		}
		if t, err := data.Type(entry.Offset); err == nil {
			for _, field := range t.(*dwarf.StructType).Field {
				r.fields[wanted[name]+field.Name] = uint64(field.ByteOffset)
			}
		}
		delete(wanted, name)
	}
	r.all = symbols[i].Value
	return r
}

// goroutines returns those of a stopped process whose threads have been captured, or nil if they cannot be found.
func (r *goRuntime) goroutines(c *capture) (found []captured) {
	const runnable, running, inSyscall, waiting, preempted, beingScanned = 1, 2, 3, 4, 9, 0x1000
	if r == nil || r.all == 0 {
		return nil
	}
	p := c.process
	field := func(object uint64, name string) uint64 { return p.word(object + r.fields[name]) }
	list, count := p.word(r.all+p.exe.bias), p.word(r.all+p.exe.bias+8)
	for i := range min(count, maxGoroutines) {
		g := p.word(list + 8*i)
		status := p.number(g+r.fields["g.atomicstatus"], 4) &^ beingScanned
		if !slices.Contains([]uint64{runnable, running, inSyscall, waiting, preempted}, status) {
			continue
		}
		bottom, m, saved := field(g, "g.stack"), field(g, "g.m"), g+r.fields["g.sched"]
		t := captured{top: field(g+8, "g.stack"), running: status != waiting && status != inSyscall}
		onIt := slices.IndexFunc(c.threads, func(thread captured) bool {
			return bottom <= thread.registers[c.sp] && thread.registers[c.sp] < t.top
		})
		switch {
		case onIt >= 0:
			t.registers = c.threads[onIt].registers
		case status == inSyscall:
			t.registers = c.registersAt(field(g, "g.syscallsp"), field(g, "g.syscallpc"), field(g, "g.syscallbp"))
		case status == running && field(m, "m.vdsoSP") != 0: // it reads the clock, on another stack
			t.registers = c.registersAt(field(m, "m.vdsoSP"), field(m, "m.vdsoPC"), 0)
		default:
			t.registers = c.registersAt(field(saved, "gobuf.sp"), field(saved, "gobuf.pc"), field(saved, "gobuf.bp"))
			if c.link >= 0 {
				t.registers[c.link] = field(saved, "gobuf.lr")
			}
		}
		found = append(found, t)
	}
	return found
}
