package mpi

// Dup returns a communicator of the same ranks, whose messages never mix with c's.
// A library should work on its own. It is collective.
func (c *Comm) Dup() (*Comm, error) {
	defer c.tally.Begin("MPI_Comm_dup").End(0)
	made, err := c.core.Dup()
	return c.derived("Dup", made, err)
}

// Split divides c: ranks that give the same color get one new communicator, in
// which they are ordered by key, and then by their rank in c. A color is 0 or
// more, or [Undefined] for a rank that wants a nil result. It is collective.
func (c *Comm) Split(color, key int) (*Comm, error) {
	defer c.tally.Begin("MPI_Comm_split").End(0)
	made, err := c.core.Split(color, key)
	return c.derived("Split", made, err)
}

// SplitShared divides c into the ranks that can share memory, which are those of a host.
// Where shared memory is switched off or missing, as on macOS, each rank is alone. It is collective.
func (c *Comm) SplitShared() (*Comm, error) {
	defer c.tally.Begin("MPI_Comm_split_type").End(0)
	made, err := c.core.SplitShared()
	return c.derived("SplitShared", made, err)
}

// Create returns a communicator of a group: some of c's ranks, in the order
// given. Only those ranks take part, each with the same list and tag; any other
// gets nil at once. Creations that run at the same time need different tags.
func (c *Comm) Create(ranks []int, tag int) (*Comm, error) {
	defer c.tally.Begin("MPI_Comm_create_group").End(0)
	made, err := c.core.Create(ranks, tag)
	return c.derived("Create", made, err)
}
