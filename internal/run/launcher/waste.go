package launcher

import "github.com/muster-mpi/muster/internal/run/usage"

// advise says what has wasted a job's time. Of an ensemble's jobs, which are mostly alike, only the first gets that
// line. A profile's summary ends with it instead.
func (r *run) advise(v usage.Verdict) {
	if v.Waste == usage.None || r.trial != nil {
		return
	}
	l, line := r.launcher, r.label+"time was wasted: "+v.String()
	if l.waste.CompareAndSwap(nil, &line) && !l.job.Profile.Summary {
		l.notes.inform(r.job, line)
	}
}
