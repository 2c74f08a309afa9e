package link

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
)

func TestMessagesKeepAnyBytes(t *testing.T) {
	var wire bytes.Buffer
	sent := Order{Prepare: &Job{Env: []string{"A=\xff\xfe"}, Ranks: []Rank{{CPUs: cpuset.Of(3, 2000)}}}}
	if err := WriteMessage(&wire, sent); err != nil {
		t.Fatal(err)
	}
	got, err := ReadMessage[Order](&wire)
	if err != nil || got.Prepare.Env[0] != "A=\xff\xfe" || got.Prepare.Ranks[0].CPUs != cpuset.Of(3, 2000) {
		t.Errorf("got %+v, %v", got.Prepare, err)
	}
}

func TestSilenceEndsALinkOnlyIfTheHostIsGone(t *testing.T) {
	const silence, hour = 20 * time.Second, time.Hour
	until := func(first, then Evidence) func(time.Duration) Evidence {
		return func(elapsed time.Duration) Evidence {
			if elapsed <= hour {
				return first
			}
			return then
		}
	}
	cases := map[string]struct {
		pause    time.Duration
		evidence func(elapsed time.Duration) Evidence
		want     time.Duration
	}{
		"nothing is known":                  {0, until(Unknown, Unknown), silence},
		"an announced pause":                {hour + time.Second, until(Unknown, Unknown), hour + silence},
		"a stopped process, then a crash":   {0, until(Acknowledges, Unreachable), hour + silence},
		"a partition in an announced pause": {9 * hour, until(Unknown, Unreachable), hour + silence},
	}
	synctest.Test(t, func(t *testing.T) { // one for all, since yamux pools its timers
		for name, c := range cases {
			near, far := net.Pipe()
			go func() { _, _ = io.Copy(io.Discard, far) }() // a host that hears all and says nothing
			l, err := Dial(near)
			if err != nil {
				t.Fatal(err)
			}
			start := time.Now()
			l.Pause(c.pause > 0)
			defer time.AfterFunc(c.pause, func() { l.Pause(false) }).Stop()
			go l.Watch(silence, func() Evidence { return c.evidence(time.Since(start)) })
			if _, err := l.Receive(); !errors.Is(err, ErrSilent) || time.Since(start) != c.want {
				t.Errorf("%s: %v after %v, want %v", name, err, time.Since(start), c.want)
			}
		}
	})
}

func FuzzWire(f *testing.F) {
	var message bytes.Buffer
	if err := WriteMessage(&message, Report{Exit: &Exit{Rank: 1}, Machine: &Machine{Busy: cpuset.Of(1)}}); err != nil {
		f.Fatal(err)
	}
	f.Add(message.Bytes())
	f.Add(Frame{Rank: 7, Stderr: true, Data: []byte("text\n")}.Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if report, err := ReadMessage[Report](bytes.NewReader(data)); err == nil &&
			WriteMessage(io.Discard, report) != nil {
			t.Error("a message that was read cannot be written")
		}
		var frame Frame
		if frame.Read(bytes.NewReader(data)) == nil && !bytes.HasPrefix(data[1:], frame.Append(nil)[1:]) {
			t.Error("a frame that was read is written differently")
		}
	})
}
