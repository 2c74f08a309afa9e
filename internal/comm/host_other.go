//go:build !linux

package comm

import (
	"math/big"
	"os"
)

const hasSharedMemory = false

func thisPlace() place {
	name, _ := os.Hostname() // if it fails, it does for this host's other ranks too
	return place{Hostname: name, Machine: digest(name)}
}

func affinity() *big.Int { return new(big.Int) }
func yieldCPU()          {}

// physicalMemory is only what Go's heap can address.
func physicalMemory() uint64 { return 1 << 46 }
