package stacks

import (
	"path/filepath"
	"strings"
)

// python is a CPython interpreter, from 3.11 to 3.14, in a process. A debugger shows only the interpreter's own frames.
type python struct {
	*process
	runtime uint64 // the address of _PyRuntime
	pythonLayout
}

// pythonLayout is where the interpreter's structures have some fields.
type pythonLayout struct {
	interpreters, nextInterpreter, threads            uint64
	nextThread, threadID, frame                       uint64
	previous, code, instruction, owner                uint64
	file, name, firstLine, lines, instructions        uint64
	bytesSize, bytes, textLength, textState, textSize uint64

	beyondASCII uint64 // what the header of any other text is longer by

	inCFrame []uint64 // up to 3.12, frame points to a structure that has the frame at this offset
}

func isPython(path string) bool {
	return strings.HasPrefix(strings.TrimPrefix(filepath.Base(path), "lib"), "python")
}

// findPython returns nil unless the process has a version that is known.
func findPython(p *process) *python {
	_, version := p.export("Py_Version", isPython)
	_, runtime := p.export("_PyRuntime", isPython)
	if version == 0 || runtime == 0 {
		return nil
	}
	py := &python{process: p, runtime: runtime}
	// From 3.13 on, _PyRuntime starts with a table of the offsets, which may change with any release or build.
	at := func(position uint64) uint64 { return p.word(runtime + position) }
	switch p.word(version) >> 16 {
	case 0x30b:
		py.pythonLayout = pythonLayout{
			interpreters: 40, nextInterpreter: 0, threads: 16,
			nextThread: 8, threadID: 160, frame: 56,
			previous: 48, code: 32, instruction: 56, owner: 69,
			file: 112, name: 128, firstLine: 72, lines: 136, instructions: 184,
			bytesSize: 16, bytes: 32, textLength: 16, textState: 32, textSize: 48,
			beyondASCII: 24, inCFrame: []uint64{8},
		}
	case 0x30c:
		py.pythonLayout = pythonLayout{
			interpreters: 40, nextInterpreter: 0, threads: 72,
			nextThread: 8, threadID: 144, frame: 56,
			previous: 8, code: 0, instruction: 56, owner: 70,
			file: 112, name: 128, firstLine: 68, lines: 136, instructions: 192,
			bytesSize: 16, bytes: 32, textLength: 16, textState: 32, textSize: 40,
			beyondASCII: 16, inCFrame: []uint64{0},
		}
	case 0x30d:
		py.pythonLayout = pythonLayout{
			interpreters: at(40), nextInterpreter: at(64), threads: at(72),
			nextThread: at(168), threadID: at(200), frame: at(184),
			previous: at(232), code: at(240), instruction: at(248), owner: at(264),
			file: at(280), name: at(296), firstLine: at(312), lines: at(304), instructions: at(344),
			bytesSize: at(520), bytes: at(528), textLength: at(552), textState: at(544), textSize: at(560),
			beyondASCII: 16,
		}
	case 0x30e:
		py.pythonLayout = pythonLayout{
			interpreters: at(40), nextInterpreter: at(64), threads: at(72),
			nextThread: at(192), threadID: at(224), frame: at(208),
			previous: at(256), code: at(264), instruction: at(272), owner: at(288),
			file: at(320), name: at(336), firstLine: at(352), lines: at(344), instructions: at(384),
			bytesSize: at(600), bytes: at(608), textLength: at(632), textState: at(624), textSize: at(640),
			beyondASCII: 16,
		}
	default:
		return nil
	}
	return py
}

// each follows a list, which may be in the middle of a change, for a bounded number of steps.
func (py *python) each(first, next uint64, visit func(uint64)) {
	for item, n := first, 0; item != 0 && n < 4*maxFrames; item, n = py.word(item+next), n+1 {
		visit(item)
	}
}

// frames returns the scripts' frames of a stopped process, by thread id, the innermost first.
func (py *python) frames() map[int][]Frame {
	if py == nil {
		return nil
	}
	all := map[int][]Frame{}
	py.each(py.word(py.runtime+py.interpreters), py.nextInterpreter, func(interpreter uint64) {
		py.each(py.word(interpreter+py.threads), py.nextThread, func(thread uint64) {
			tid, innermost := int(py.word(thread+py.threadID)), py.word(thread+py.frame)
			for _, offset := range py.inCFrame {
				innermost = py.word(innermost + offset)
			}
			py.each(innermost, py.previous, func(frame uint64) {
				const firstOfTheInterpreters = 3 // among the owners
				if py.number(frame+py.owner, 1) < firstOfTheInterpreters {
					all[tid] = append(all[tid], py.describe(frame))
				}
			})
		})
	})
	return all
}

func (py *python) describe(frame uint64) Frame {
	const tags, maxTable = 3, 1 << 20
	code := py.word(frame+py.code) &^ tags
	table := py.word(code + py.lines)
	index := int64(py.word(frame+py.instruction)-(code+py.instructions)) / 2
	return Frame{
		Function: py.text(py.word(code + py.name)), File: py.text(py.word(code + py.file)),
		Line: lineOf(py.read(table+py.bytes, min(py.word(table+py.bytesSize), maxTable)), int(py.number(code+py.firstLine, 4)), index),
	}
}

// text reads a compact str.
func (py *python) text(object uint64) string {
	const maxLength, asciiBit = 4096, 1 << 6
	state, length := py.number(object+py.textState, 1), min(py.word(object+py.textLength), maxLength)
	if state&asciiBit != 0 {
		return string(py.read(object+py.textSize, length))
	}
	width := int(state >> 2 & 7)
	var text strings.Builder
	for b := py.read(object+py.textSize+py.beyondASCII, length*uint64(width)); width > 0 && len(b) >= width; b = b[width:] {
		var r rune
		for i := range min(width, 4) {
			r |= rune(b[i]) << (8 * i)
		}
		text.WriteRune(r)
	}
	return text.String()
}

// lineOf finds an instruction in a code object's co_linetable, and returns 0 if it is not there. An entry begins with
// the only byte of it that has the top bit set. That has four bits for its form, and three for its instructions.
func lineOf(table []byte, line int, instruction int64) int {
	const sameLine, twoLinesOn, noColumns, long = 10, 12, 13, 14
	for i, b := range table {
		if b&0x80 == 0 {
			continue
		}
		switch form := int(b >> 3 & 15); {
		case form >= sameLine && form <= twoLinesOn:
			line += form - sameLine
		case form == noColumns || form == long:
			line += signedVarint(table[i+1:])
		}
		if instruction -= int64(b&7) + 1; instruction < 0 {
			return line
		}
	}
	return 0
}

// signedVarint reads groups of six bits, the lowest first, of which the very lowest is the sign.
func signedVarint(b []byte) (n int) {
	for i := 0; i < len(b) && (i == 0 || b[i-1]&64 != 0); i++ {
		n |= int(b[i]&63) << (6 * i)
	}
	if n&1 != 0 {
		return -(n >> 1)
	}
	return n >> 1
}
