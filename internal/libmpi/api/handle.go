package api

// A handle that is not predefined has 32 bits in every interface: two that are set, four for the kind, and an
// index. No predefined one looks like that, and none of another kind passes for one.
const (
	IndexBits = 26
	// FirstInt is the integer that stands for index 0, where a handle is a pointer. The standard reserves those below.
	FirstInt = 4096
)

// HandleKinds returns the kinds that are handles.
func HandleKinds() (all []Kind) {
	for _, k := range kinds {
		if k.Handle {
			all = append(all, k)
		}
	}
	return all
}

// HandleMark returns the bits above the index in the handles of a kind.
func HandleMark(kind string) uintptr {
	for i, k := range HandleKinds() {
		if k.Name == kind {
			return 3<<30 | uintptr(i)<<IndexBits
		}
	}
	panic("the table has no handles of the kind " + kind)
}
