//go:build !linux

package comm

import "math/big"

// Elsewhere all ranks share one process, so there is no host to describe or to share.

func thisHost() hostID   { return hostID{} }
func affinity() *big.Int { return new(big.Int) }
func yieldCPU()          {}
