package launcher

import (
	"time"
)

func (l *launch) say(text string) {
	select {
	case l.notes <- "muster: " + text:
	default: // nobody is reading them
	}
}

// warn says something once.
func (l *launch) warn(text string) {
	if !l.warned[text] && !l.Output.Quiet {
		l.warned[text] = true
		l.say("warning: " + text)
	}
}

func (l *launch) flushNotes(impatient bool) {
	close(l.notes)
	var limit <-chan time.Time
	if impatient {
		limit = time.After(time.Second)
	}
	for {
		select {
		case <-l.noted:
			return
		case <-limit:
			return
		case s := <-l.signals:
			if isEnding(s) {
				return
			}
		}
	}
}
