package tcp

// If both ends of a link wrote all of a long frame at once, neither would read meanwhile, and the data would leave the
// caches before it was read. So while one long frame comes in, another goes out in short turns, with a read between them.
const (
	firstTurn = 512 << 10 // to cut a frame of this length costs more than it saves
	laterTurn = 60 << 10  // which fits one of the kernel's segments
)

// endOfTurn returns how much of a payload may have gone after the next write. The other end's frame may be on its way
// when this one starts, but hardly if it has sent no long one since the last of this end's.
func (l *link) endOfTurn(size int) int {
	switch {
	case l.sent == 0 && size > firstTurn && l.in.hadLong:
		l.in.hadLong = false
		return firstTurn
	case l.sent > 0 && l.in.place != nil:
		return l.sent + laterTurn
	}
	return size
}
