package api

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"
)

var (
	//go:embed handles.txt
	handleTable string
	//go:embed constants.txt
	constantTable string
)

// Constant is a named value in one interface.
type Constant struct {
	Name     string // without MPI_
	Type     string // the name of a handle's kind, or else a C type
	Value    int64
	Symbol   string // if not empty, the value is the address of this
	Variable bool   // programs read the value from a variable of the constant's name
	Fortran  int32  // a handle's value there
	Absent   bool   // the interface lacks it; Value is then one that no program would pass
}

// absent is the first Value of those that are Absent.
const absent = -0x70000000

// Handles returns the predefined handles. Those of a kind are together, and begin with the null one.
func (a ABI) Handles() []Constant { return a.constants(handleTable) }

// Constants returns all other constants.
func (a ABI) Constants() []Constant { return a.constants(constantTable) }

func (a ABI) constants(table string) []Constant {
	all, heading := make([]Constant, 0, strings.Count(table, "\n")), ""
	for line := range strings.Lines(table) {
		switch line[0] {
		case '\n', '#':
		case '[':
			heading = strings.Trim(line, "[]\n")
		default:
			fields := strings.Fields(line)
			c := Constant{Name: fields[0], Type: heading}
			switch value := fields[1+a]; {
			case value == "-":
				c.Absent, c.Value = true, int64(absent+len(all))
			case value[0] == '&':
				c.Symbol = value[1:]
			default:
				value, c.Variable = strings.CutPrefix(value, "*")
				c.Value = number(value)
			}
			if c.Fortran = int32(c.Value); a == OpenMPI && len(fields) > 1+int(numABIs) {
				c.Fortran = int32(number(fields[1+numABIs]))
			}
			all = append(all, c)
		}
	}
	return all
}

func number(text string) int64 {
	n, err := strconv.ParseInt(text, 0, 64)
	if err != nil {
		panic(fmt.Errorf("the table of constants: %w", err))
	}
	return n
}
