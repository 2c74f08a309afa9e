package comm

import "testing"

// Released programs read these as on, although the launcher's own switches take them for zero.
func TestOtherSpellingsOfZeroLeaveASwitchOn(t *testing.T) {
	for _, value := range []string{"00", "+0", "-0"} {
		if on, set := configOf("mpi_yield_when_idle=" + value).yieldWhenIdle(); !on || !set {
			t.Errorf("%q gave %t, %t", value, on, set)
		}
	}
}
