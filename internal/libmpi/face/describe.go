package face

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// functionTable is parsed when it is first needed, which most programs never do.
var functionTable = sync.OnceValue(api.Functions)

// describe words an error for the default handler: the call, the arguments to blame with their values, the reason
// and the class.
func (f *Frame) describe(err error) string {
	function, class := functionTable()[f.function], f.l.className(f.l.classOf(f.l.code(err)))
	params := function.Passed()
	shown := func(blamed func(int, api.Param) bool) (list []string) {
		for i, p := range params {
			if blamed(i, p) {
				list = append(list, p.Name+" = "+f.value(i, p))
			}
		}
		return list
	}
	kind := strings.TrimPrefix(class, "MPI_ERR_")
	if errclass.Of(err) == errclass.Truncate {
		kind = "COUNT"
	}
	args := shown(func(i int, p api.Param) bool {
		return i == f.blamed-1 || f.blamed == 0 && p.Kind.Class == kind && p.Mode != api.Out
	})
	if args == nil { // no kind is to blame, so any number may be
		args = shown(func(_ int, p api.Param) bool {
			commandLine := p.Name == "argv" || p.Name == "argc" && p.Kind.C != "int" // their addresses tell nothing
			return p.Mode == api.In && !p.Array && p.Kind.Go != "Status" && !commandLine
		})
	}
	reason := strings.NewReplacer(" "+strconv.Itoa(meaningless), " of that value",
		"dst ", "the receive buffer ", "src ", "the send buffer ").Replace(err.Error())
	return fmt.Sprintf("%s(%s): %s (%s)", function.Name, strings.Join(args, ", "), reason, class)
}

// value shows an argument.
func (f *Frame) value(i int, p api.Param) string {
	at := f.Address(i)
	switch k := p.Kind; {
	case k.Handle && !p.Array && (p.Mode == api.In || p.Mode != api.Out && at.real()):
		t, h := f.l.tables[k.Name], Handle(at)
		if p.Mode != api.In {
			h = t.load(at)
		}
		return cmp.Or(t.name(h), t.find(h).title(), fmt.Sprintf("%#x", uintptr(h)))
	case k.Name == "string" && p.Mode == api.In && at.real():
		return fmt.Sprintf("%.80q", at.text())
	case p.Mode == api.In && !p.Array && !strings.ContainsAny(k.C, "*["):
		return strconv.Itoa(f.Int(i))
	case at == 0:
		return "NULL"
	case at == f.l.inPlace && k.Class == "BUFFER":
		return "MPI_IN_PLACE"
	}
	return fmt.Sprintf("%#x", uintptr(at))
}

// title tells the program's object by the name that it has been given or, for a datatype, by its constructor. It is
// empty if there is neither, or no object.
func (o *object) title() string {
	if o == nil {
		return ""
	}
	switch self := o.self.(type) {
	case *Comm:
		if name := self.Name(); name != "" {
			return strconv.Quote(name)
		}
	case *Type:
		if name := self.getName(); name != "" {
			return strconv.Quote(name)
		} else if self.recipe != nil {
			return "a type from " + self.recipe.constructor()
		}
	}
	return ""
}
