package transport

// Memory makes regions that the processes of a host can share.
type Memory interface {
	// NewRegion makes a zeroed region that is aligned to a cache line. All its pages exist, so
	// touching one cannot fault. Others can open it by its Handle, until that is withdrawn.
	NewRegion(size int) (Region, error)
	// NewSparseRegion is NewRegion, but a page may be made only when it is first touched, near whoever does that.
	NewSparseRegion(size int) (Region, error)
	OpenRegion(Handle) (Region, error)
}

// Region is one process's mapping of shared memory.
type Region interface {
	Bytes() []byte
	// Handle is only for the region's maker.
	Handle() Handle
	// Withdraw frees what the handle costs, such as a descriptor. Those who have opened the region keep it.
	Withdraw()
	// Close withdraws the handle and unmaps the memory.
	Close() error
}

// Handle names a region. It holds no pointer, so it can be sent, and it is not zero.
type Handle struct {
	PID, FD int32
	ID      uint64
	Size    int64
}
