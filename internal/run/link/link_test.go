package link

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"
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

// outputStream returns both ends of one, over a Pair or over bytes.
func outputStream(t *testing.T, paired bool) (launcher *ToAgent, near, far net.Conn) {
	launcher, agent := Pair()
	var err error
	if !paired {
		a, b := net.Pipe()
		if launcher, err = Dial(a); err == nil {
			agent, err = Answer(b)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(launcher.Close)
	opened := make(chan net.Conn)
	go func() {
		stream, _ := launcher.Open(Output, 1) // Accept fails too
		opened <- stream
	}()
	if _, far, err = agent.Accept(); err != nil {
		t.Fatal(err)
	}
	return launcher, <-opened, far
}

func TestFramesOfManySendersArriveWholeAndInOrder(t *testing.T) {
	const ranks, each = 4, 500
	data := func(number int) []byte { return bytes.Repeat([]byte{byte(number)}, number*37) }
	for _, paired := range []bool{true, false} {
		_, near, far := outputStream(t, paired)
		frames := SendFrames(far)
		var senders sync.WaitGroup
		for rank := range ranks {
			senders.Go(func() {
				for number := range each {
					sent := data(number)
					frames.Send(Frame{Rank: rank, Data: sent})
					clear(sent)
				}
			})
		}
		go func() {
			senders.Wait()
			frames.Close()
		}()
		var got [ranks]int
		ReceiveFrames(near, func(f Frame) {
			if !bytes.Equal(f.Data, data(got[f.Rank])) {
				t.Errorf("paired %v: frame %d of rank %d has changed", paired, got[f.Rank], f.Rank)
			}
			got[f.Rank]++
		})
		if got != [ranks]int{each, each, each, each} {
			t.Errorf("paired %v: got %v frames", paired, got)
		}
	}
}

func TestASenderWaitsForTheLauncherUntilTheLinkEnds(t *testing.T) {
	for _, paired := range []bool{true, false} {
		launcher, _, far := outputStream(t, paired)
		sent := make(chan struct{})
		go func() {
			defer close(sent)
			frames := SendFrames(far)
			for range 32 {
				frames.Send(Frame{Data: make([]byte, Batch)})
			}
		}()
		select {
		case <-sent:
			t.Errorf("paired %v: output that nobody reads is kept without bound", paired)
		case <-time.After(100 * time.Millisecond):
		}
		launcher.Close()
		<-sent
	}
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
