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

func TestSilenceEndsALinkUnlessItIsPaused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, far) }() // a host that hears all and says nothing
		l, err := Dial(near)
		if err != nil {
			t.Fatal(err)
		}
		start := time.Now()
		l.Pause(true)
		time.AfterFunc(time.Hour+time.Second, func() { l.Pause(false) })
		go l.Watch(20*time.Second, true)
		if _, err := l.Receive(); !errors.Is(err, ErrSilent) || time.Since(start) != time.Hour+20*time.Second {
			t.Errorf("%v after %v", err, time.Since(start))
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
		if report, err := ReadMessage[Report](bytes.NewReader(data)); err == nil && WriteMessage(io.Discard, report) != nil {
			t.Error("a message that was read cannot be written")
		}
		var frame Frame
		if frame.Read(bytes.NewReader(data)) == nil && !bytes.HasPrefix(data[1:], frame.Append(nil)[1:]) {
			t.Error("a frame that was read is written differently")
		}
	})
}
