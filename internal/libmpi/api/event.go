package api

// Event is what happens to a request that works on a copy of a Fortran array section.
type Event int

// The events.
const (
	Starting Event = iota
	Completing
	Freeing
)
