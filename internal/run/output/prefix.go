package output

import (
	"bytes"
	"fmt"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/link"
)

// prefixer starts each line with the time and the tag, as the options ask.
type prefixer struct {
	cmdline.Output
	buffer []byte
}

func (p *prefixer) applies(f link.Frame) bool {
	return (p.Tag != cmdline.NoTag || p.Timestamp) && f.Rank != self
}

// apply returns a frame's text, valid until the next call. continues says that its first line has begun already.
func (p *prefixer) apply(f link.Frame, continues bool) []byte {
	if !p.applies(f) {
		return f.Data
	}
	var prefix []byte
	if p.Timestamp {
		prefix = time.Now().AppendFormat(prefix, time.ANSIC)
	}
	stream := "<stdout>:"
	if f.Stderr {
		stream = "<stderr>:"
	}
	switch p.Tag {
	case cmdline.NoTag:
		prefix = append(prefix, stream...)
	case cmdline.JobTag:
		prefix = fmt.Appendf(prefix, "[%d,%d]%s", f.Job, f.Rank, stream)
	case cmdline.RankTag:
		prefix = fmt.Appendf(prefix, "[%d]%s ", f.Rank, stream)
	case cmdline.HydraTag:
		prefix = fmt.Appendf(prefix, "[%d] ", f.Rank)
	}
	p.buffer = p.buffer[:0]
	for line := range bytes.Lines(f.Data) {
		if !continues {
			p.buffer = append(p.buffer, prefix...)
		}
		p.buffer, continues = append(p.buffer, line...), false
	}
	return p.buffer
}
