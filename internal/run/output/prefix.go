package output

import (
	"bytes"
	"fmt"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
)

// prefixer starts each line with the time and the tag, as the options ask.
type prefixer struct{ buffer []byte }

func (f piece) prefixed() bool {
	return f.Rank != self && (f.options.Tag != cmdline.NoTag || f.options.Timestamp)
}

// apply returns a frame's text, valid until the next call. continues says that its first line has begun already.
func (p *prefixer) apply(f piece, continues bool) []byte {
	if !f.prefixed() {
		return f.Data
	}
	var prefix []byte
	if f.options.Timestamp {
		prefix = time.Now().AppendFormat(prefix, time.ANSIC)
	}
	stream := "<stdout>:"
	if f.Stderr {
		stream = "<stderr>:"
	}
	switch f.options.Tag {
	case cmdline.NoTag:
		prefix = append(prefix, stream...)
	case cmdline.JobTag:
		prefix = fmt.Appendf(prefix, "[%d,%d]%s", f.Job, f.Rank, stream)
	case cmdline.RankTag:
		prefix = fmt.Appendf(prefix, "[%d]%s ", f.Rank, stream)
	case cmdline.HydraTag:
		prefix = append(prefix, f.options.Prefix.For(f.speaker())...)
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
