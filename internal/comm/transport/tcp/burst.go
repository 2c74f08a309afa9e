package tcp

// A short packet costs the kernel nearly as much as a long one. So once a link has sent burstLength short frames
// with no Poll between them, it lets the kernel collect the later ones while earlier ones are unacknowledged, which
// is Nagle's algorithm. Such frames ask the receiver to acknowledge at once, so none waits for more than a round
// trip after the receiver has read those before it. The next Poll, or a long frame, sends what is held.
const burstLength = 4

// countBurst comes before each frame.
func (l *link) countBurst(size int) {
	if l.burst == 0 {
		l.t.bursting = append(l.t.bursting, l)
	}
	if l.burst++; size > joinLimit {
		l.burst = 1
	}
	l.hold(l.burst > burstLength) // the last frame to go at once has asked for the first acknowledgment
}

func (l *link) hold(hold bool) {
	if l.held != hold && !l.lost {
		l.held = hold
		setNagle(l.fd, hold)
	}
}

func (t *Transport) endBursts() {
	for _, l := range t.bursting {
		l.burst = 0
		l.hold(false)
	}
	clear(t.bursting)
	t.bursting = t.bursting[:0]
}
