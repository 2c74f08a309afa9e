package link

import (
	"encoding/binary"
	"io"
	"time"

	"github.com/muster-mpi/muster/internal/run/usage"
	"github.com/muster-mpi/muster/internal/wireup/tally"
)

// A run that is profiled has a Profiles stream to each agent. The agent first asks the time, and then writes a
// Profiled for each rank as that ends. So a launcher that is writing a long trace holds up nothing but that stream.

// Profile asks an agent for its ranks' profiles.
type Profile struct {
	Events int // for how many calls each rank has room in the trace
}

// Profiled is a message on a Profiles stream. One field is set.
type Profiled struct {
	Rank  *RankProfile `cbor:",omitempty"`
	Spans []tally.Span `cbor:",omitempty"` // some more of the latest rank's trace
	End   bool         `cbor:",omitempty"`
}

// RankProfile is what a rank has done.
type RankProfile struct {
	Job, Rank, Size   int
	Task              bool          // it has no wire-up
	Joined, Finalized bool          // as in an Exit
	Start             time.Duration // by the launcher's clock; the Record's times count from it
	Usage             usage.Usage
	Record            *tally.Record // nil unless it has called our library
}

// timeRounds is how often an agent asks the time. The quickest answer is wrong by half its delay at most.
const timeRounds = 16

// AskTime returns the moment, by this host's clock, from which TellTime counts.
func AskTime(stream io.ReadWriter) (origin time.Time, err error) {
	var least time.Duration
	for round := range timeRounds {
		var told time.Duration
		asked := time.Now()
		if _, err := stream.Write([]byte{0}); err != nil {
			return origin, err
		} else if err := binary.Read(stream, binary.BigEndian, &told); err != nil {
			return origin, err
		}
		if delay := time.Since(asked); round == 0 || delay < least {
			least, origin = delay, asked.Add(delay/2-told)
		}
	}
	return origin, nil
}

// TellTime answers AskTime.
func TellTime(stream io.ReadWriter, origin time.Time) error {
	for range timeRounds {
		if _, err := io.ReadFull(stream, make([]byte, 1)); err != nil {
			return err
		} else if err := binary.Write(stream, binary.BigEndian, time.Since(origin)); err != nil {
			return err
		}
	}
	return nil
}
