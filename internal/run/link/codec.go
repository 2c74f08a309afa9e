package link

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/fxamacker/cbor/v2"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// MaxMessage bounds a control message. The largest hold a job's wire-up data.
const MaxMessage = 1 << 30

// Both ends are the same build, and users' text need not be UTF-8.
func encoding() cbor.EncMode {
	mode, _ := cbor.EncOptions{Sort: cbor.SortBytewiseLexical, String: cbor.StringToByteString}.EncMode() // the options are valid
	return mode
}

func decoding() cbor.DecMode {
	mode, _ := cbor.DecOptions{
		ByteStringToString: cbor.ByteStringToStringAllowed, MaxArrayElements: 1 << 26, MaxMapPairs: 1 << 26,
	}.DecMode() // the options are valid
	return mode
}

// WarmUp has the encoder study the message types. Done while a process waits for
// its peer anyway, that takes a millisecond or two off a launch.
func WarmUp() {
	var wire bytes.Buffer
	job := &Job{Programs: []Program{{}}, Ranks: []Rank{{}}}
	// A failure would show again when it matters.
	_ = WriteMessage(&wire, Order{Claim: &Claim{}, Prepare: job, Finish: &Finish{}})
	_, _ = ReadMessage[Order](&wire)
	_ = WriteMessage(&wire, Report{Machine: &Machine{}, Claimed: &Claimed{}, Started: &Starts{Ranks: []Started{{}}}, Exit: &Exit{}})
	_, _ = ReadMessage[Report](&wire)
	machine, _ := EncodeTopology(topo.Flat(cpuset.Of(0)))
	_, _ = DecodeTopology(machine)
}

// WriteMessage writes a value with its length.
func WriteMessage[T any](w io.Writer, message T) error {
	body, err := encoding().Marshal(message)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(body)), uint32(len(body))), body...))
	}
	return err
}

// ReadMessage reads what WriteMessage wrote, and nothing more.
func ReadMessage[T any](r io.Reader) (message T, err error) {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return message, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > MaxMessage {
		return message, fmt.Errorf("a message of %d bytes is over the limit of %d", size, MaxMessage)
	}
	body, err := io.ReadAll(io.LimitReader(r, int64(size))) // memory follows the bytes, not the claim
	if err != nil {
		return message, err
	}
	err = decoding().Unmarshal(body, &message)
	return message, err
}

// EncodeTopology gives equal topologies equal bytes.
func EncodeTopology(t *topo.Topology) ([]byte, error) { return encoding().Marshal(t) }

// DecodeTopology is the inverse of EncodeTopology.
func DecodeTopology(data []byte) (*topo.Topology, error) {
	t := &topo.Topology{}
	if err := decoding().Unmarshal(data, t); err != nil {
		return nil, err
	}
	return t, t.Check()
}
