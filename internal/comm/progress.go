package comm

// poll moves a bounded number of packets, and reports whether there were any. It keeps the lock.
func (e *Engine) poll() bool {
	if e.err != nil {
		return false
	}
	if !e.polled.Load() {
		e.polled.Store(true)
	}
	progress := len(e.backlogged) > 0 && e.flush()
	for _, t := range e.routes.all {
		found, err := t.Poll()
		if err != nil {
			e.lose(err)
		}
		progress = progress || found
	}
	return progress
}

// pollAside is poll for a caller that is in the middle of other work, and leaves the schedules to the background goroutine.
func (e *Engine) pollAside() bool {
	found := e.poll()
	if found && e.ready.first != nil {
		e.wake()
	}
	return found
}

// progress polls, and then runs the schedules that can go on. It may let go of the lock.
// program says whether this is a call of the program's.
func (e *Engine) progress(program bool) bool {
	found := e.poll()
	if e.ready.first == nil && e.forCaller.first == nil {
		return found
	}
	return e.runSchedules(program) || found
}

// drain makes a bounded amount of progress, and reports whether nothing is left.
func (e *Engine) drain(program bool) bool {
	for range pollBatch {
		if !e.progress(program) {
			return true
		}
	}
	return false
}

// arm makes sure that whatever happens from now on wakes the background goroutine.
func (e *Engine) arm(program bool) {
	if e.err != nil {
		return
	}
	for _, t := range e.routes.all {
		t.Arm()
	}
	if !e.drain(program) {
		e.wake()
	}
}

// wake asks the background goroutine for a pass. It needs no lock.
func (e *Engine) wake() {
	select {
	case e.kick <- struct{}{}:
	default:
	}
}
