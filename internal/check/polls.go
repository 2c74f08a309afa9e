package check

import (
	"strconv"
	"time"

	"github.com/muster-mpi/muster/internal/comm"
)

// PollLimit is the setting for how many seconds a rank may do nothing but poll in vain, before it counts as waiting.
const PollLimit = "mpi_check_poll_limit"

// A program that has no work between its polls either comes back at once, or sleeps.
const (
	idleGap = 2 * time.Microsecond
	idleCPU = 200 * time.Microsecond // for each poll, if the program sleeps
)

// polls judges a rank that tests or probes in vain. The engine's lock guards it.
type polls struct {
	k     *Checker
	limit time.Duration

	returned time.Time // from the latest poll
	since    time.Time // nothing else has happened since
	looked   time.Time
	activity uint64
	cpu      time.Duration // at since
	count    int
	slow     int // polls that have followed a gap
	endless  bool
}

func newPolls(k *Checker, config comm.Config) *polls {
	seconds, err := strconv.ParseUint(config.Setting(PollLimit), 10, 31)
	if err != nil {
		seconds = 5
	}
	return &polls{k: k, limit: time.Duration(seconds) * time.Second}
}

func (p *polls) Polls() {
	if p.count++; time.Since(p.returned) > idleGap {
		p.slow++
	}
}

func (p *polls) InVain(packets func() uint64) bool {
	now := time.Now()
	defer func() { p.returned = time.Now() }()
	if p.limit == 0 || now.Sub(p.looked) < p.limit/64 && !p.endless {
		return false
	}
	activity, cpu := packets()+p.k.calls.Load(), processCPU()
	readClock := p.k.face.ReadClock != nil && p.k.face.ReadClock()
	switch length := now.Sub(p.since); {
	case activity != p.activity || readClock || now.Sub(p.looked) > p.limit && !p.endless:
		p.endless = false
	case p.endless || length < p.limit:
		p.looked = now
		return p.endless
	default:
		used := cpu - p.cpu
		p.endless = p.slow < p.count/10 || used < length/10 && used < time.Duration(p.count)*idleCPU
	}
	p.since, p.looked, p.activity, p.cpu, p.count, p.slow = now, now, activity, cpu, 0, 0
	return p.endless
}
