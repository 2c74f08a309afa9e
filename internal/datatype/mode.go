package datatype

import "runtime"

// FloatMode is how a thread's arithmetic rounds, and whether it flushes tiny numbers to zero.
// C and Fortran programs may change it, and every rank's result must follow, whichever thread computes it.
type FloatMode uint32

// CurrentMode returns the calling thread's.
func CurrentMode() FloatMode { return ModeOf(floatControl()) }

// ModeOf returns the mode in a value of the processor's control register.
func ModeOf(control uint32) FloatMode { return FloatMode(control & modeBits) }

// Apply runs a kernel in the mode.
func (m FloatMode) Apply(k Kernel, dst, src []byte) {
	if m != CurrentMode() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		before := floatControl()
		defer setFloatControl(before)
		setFloatControl(before&^modeBits | uint32(m))
	}
	k(dst, src)
}
