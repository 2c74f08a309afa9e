package tcp

// If both ends of a link wrote all of a long frame at once, neither would read meanwhile, and the data would leave the
// caches before it was read. So while one long frame comes in, another goes out in short turns, with a read between them.
const (
	firstTurn = 512 << 10 // to cut a frame of this length costs more than it saves
	laterTurn = 60 << 10  // which fits one of the kernel's segments
)

// endOfTurn returns how much of a payload may have gone after the next write.
func (l *link) endOfTurn() int {
	switch {
	case l.sent == 0:
		return firstTurn
	case l.in.place != nil:
		return l.sent + laterTurn
	}
	return maxPayload
}
