package profile

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/muster-mpi/muster/internal/wireup/tally"
)

// A job's ranks share the room for about as many calls as a viewer can still open.
const (
	jobEvents               = 1 << 21
	leastEvents, mostEvents = 1 << 9, 1 << 17 // for a rank
	launchEvents            = 2 * jobEvents   // however many jobs and tasks there are
)

func roomFor(ranks int) int { return max(leastEvents, min(jobEvents/ranks, mostEvents)) &^ 1 }

// trace writes Trace Event JSON as the ranks' calls arrive, and keeps none of them.
type trace struct {
	out  *bufio.Writer // which keeps its first error for Flush
	line []byte

	processes, threads int    // how many have been given an id of their own
	written, dropped   uint64 // calls
	shortRanks         int    // those that have lost some
	full               bool
}

// tracedRank is the rank whose calls are coming on a stream.
type tracedRank struct {
	pid     int
	start   time.Duration
	calls   []tracedCall
	tids    []int // by track; 0 until it is used
	missing uint64
	end     time.Duration // of the latest call
}

// tracedCall is in JSON.
type tracedCall struct{ name, site string }

// Ids that are not a rank's own number start here.
const firstOwnID = 1 << 22

func newTrace(w io.Writer) *trace {
	t := &trace{out: bufio.NewWriterSize(w, 1<<16)}
	fmt.Fprint(t.out, `{"displayTimeUnit":"ns","traceEvents":[`)
	return t
}

func quoted(text string) string {
	b, _ := json.Marshal(text) // any string will do
	return string(b)
}

// begin writes a rank as a process, with its whole life as one event above its calls.
func (t *trace) begin(r *rank, record *tally.Record) *tracedRank {
	tr, name := &tracedRank{pid: r.number, start: r.start, tids: make([]int, 1)}, fmt.Sprintf("%s %d on %s", r.noun(), r.number, r.host)
	if j := r.job; j.inRun > 1 || j.line > 0 {
		tr.pid, name = firstOwnID+t.processes, j.title()+", "+name
	}
	if record != nil {
		tr.tids = make([]int, max(record.Threads, 1))
		for _, c := range record.Calls {
			tr.calls, tr.missing = append(tr.calls, tracedCall{quoted(c.Name), quoted(c.Site.String())}), tr.missing+c.Count
		}
	}
	if t.processes > 0 {
		fmt.Fprint(t.out, ",")
	}
	t.processes++
	fmt.Fprintf(t.out, "\n"+`{"ph":"M","name":"process_name","pid":%d,"args":{"name":%s}}`, tr.pid, quoted(name))
	fmt.Fprintf(t.out, ",\n"+`{"ph":"M","name":"process_sort_index","pid":%d,"args":{"sort_index":%[1]d}}`, tr.pid)
	life := t.newThread(tr, "process")
	t.event(tr, life, `"running"`, "process", 0, r.Wall, fmt.Sprintf(`"cpu_s":%g,"core_wait_s":%g`, r.CPU.Seconds(), r.Queued.Seconds()))
	return tr
}

func (t *trace) newThread(tr *tracedRank, name string) (tid int) {
	t.threads++
	tid = 2*firstOwnID + t.threads
	fmt.Fprintf(t.out, ",\n"+`{"ph":"M","name":"thread_name","pid":%d,"tid":%d,"args":{"name":%q}}`, tr.pid, tid, name)
	return tid
}

// event takes its name and its arguments in JSON.
func (t *trace) event(tr *tracedRank, tid int, name, category string, start, length time.Duration, args string) {
	microseconds := func(b []byte, d time.Duration) []byte {
		b = strconv.AppendInt(b, int64(d/1000), 10)
		return append(b, '.', byte('0'+d/100%10), byte('0'+d/10%10), byte('0'+d%10))
	}
	b := append(append(t.line[:0], ",\n"+`{"ph":"X","name":`...), name...)
	b = append(append(b, `,"cat":"`...), category...)
	b = strconv.AppendInt(append(b, `","pid":`...), int64(tr.pid), 10)
	b = strconv.AppendInt(append(b, `,"tid":`...), int64(tid), 10)
	b = microseconds(append(b, `,"ts":`...), max(tr.start+start, 0))
	b = microseconds(append(b, `,"dur":`...), length)
	t.line = append(append(append(b, `,"args":{`...), args...), "}}"...)
	_, _ = t.out.Write(t.line) // see out
}

func (t *trace) add(tr *tracedRank, spans []tally.Span) {
	for _, s := range spans {
		if t.full = t.written == launchEvents; t.full {
			return
		} else if s.Call >= len(tr.calls) || s.Track >= len(tr.tids) {
			continue
		}
		if s.Dropped > 0 && s.Start > tr.end {
			t.event(tr, t.newThread(tr, "dropped"), quoted(counted(s.Dropped, "call")+" dropped"), "dropped", tr.end, s.Start-tr.end, "")
		}
		if tr.tids[s.Track] == 0 && s.Track == 0 {
			tr.tids[0] = t.newThread(tr, "MPI")
		} else if tr.tids[s.Track] == 0 {
			tr.tids[s.Track] = t.newThread(tr, fmt.Sprintf("MPI, call %d at once", s.Track+1))
		}
		args := `"site":` + tr.calls[s.Call].site + `,"bytes":` + strconv.FormatUint(s.Bytes, 10)
		if s.Unfinished {
			args += `,"unfinished":true`
		}
		t.event(tr, tr.tids[s.Track], tr.calls[s.Call].name, "MPI", s.Start, s.Length, args)
		t.written, tr.end = t.written+1, s.Start+s.Length
		if !s.Resumed {
			tr.missing -= min(tr.missing, 1)
		}
	}
}

// end follows a rank's last calls.
func (t *trace) end(tr *tracedRank) {
	if tr != nil && tr.missing > 0 {
		t.dropped, t.shortRanks = t.dropped+tr.missing, t.shortRanks+1
	}
}

// close returns a sentence on what has been dropped, or "".
func (t *trace) close() (loss string, err error) {
	if t.dropped > 0 {
		loss = fmt.Sprintf("the trace has %s, and has dropped %s of %s: each keeps its first calls and its last",
			counted(t.written, "call"), grouped(t.dropped), counted(uint64(t.shortRanks), "rank"))
	}
	if t.full {
		loss += ", but for those that ended when the trace was full"
	}
	fmt.Fprintf(t.out, "\n"+`],"otherData":{"format":"muster trace","version":%d,"calls":%d,"dropped_calls":%d}}`+"\n",
		formatVersion, t.written, t.dropped)
	return loss, t.out.Flush()
}
