package launcher

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"github.com/muster-mpi/muster/internal/run/output"
)

// replay gives many runs the same standard input. A file is read again. Anything else is copied to a temporary file,
// and only as far as some run reads, since it may never end.
type replay struct {
	source *os.File

	mu       sync.Mutex
	kept     *os.File // holds the input so far, from start to end; nil until there is some
	start    int64
	end      int64
	whole    bool
	fetching chan struct{} // closed when a read of the source returns; nil if none is under way
	err      error
}

// newReplay returns nil for a terminal: nobody would type the same for every run.
func newReplay(source *os.File) *replay {
	if term.IsTerminal(int(source.Fd())) {
		return nil
	}
	r := &replay{source: source}
	if info, err := source.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		r.start, _ = source.Seek(0, io.SeekCurrent) // a regular file has a position
		r.kept, r.end, r.whole = source, info.Size(), true
	}
	return r
}

// reader reads the input from its start. It stops waiting for more when ctx ends.
func (r *replay) reader(ctx context.Context) io.Reader { return &replayed{r, ctx, r.start} }

type replayed struct {
	*replay
	ctx    context.Context
	offset int64
}

func (r *replayed) Read(p []byte) (int, error) {
	for {
		r.mu.Lock()
		kept, left, whole := r.kept, r.end-r.offset, r.whole
		if left <= 0 && !whole && r.fetching == nil {
			r.fetching = make(chan struct{})
			go r.fetch()
		}
		fetched := r.fetching
		r.mu.Unlock()
		if left > 0 {
			n, err := kept.ReadAt(p[:min(int64(len(p)), left)], r.offset)
			r.offset += int64(n)
			return n, err
		} else if whole {
			return 0, io.EOF
		}
		select {
		case <-fetched:
		case <-r.ctx.Done():
			return 0, r.ctx.Err()
		}
	}
}

// fetch keeps what one read of the source gives, also if the run that asked for it has ended.
func (r *replay) fetch() {
	buffer := make([]byte, 64<<10)
	n, ended := output.Blocking{File: r.source}.Read(buffer) // input that cannot be read has ended
	r.mu.Lock()
	defer r.mu.Unlock()
	if n > 0 && !r.whole {
		r.err = r.keep(buffer[:n])
	}
	close(r.fetching)
	r.whole, r.fetching = r.whole || ended != nil || r.err != nil, nil
}

func (r *replay) keep(data []byte) (err error) {
	if r.kept == nil {
		if r.kept, err = os.CreateTemp("", "muster-input"); err == nil {
			err = os.Remove(r.kept.Name())
		}
	}
	if err == nil {
		_, err = r.kept.Write(data)
	}
	if err != nil {
		return fmt.Errorf("cannot keep the input for the next run: %w; give it as a file, with <FILE", err)
	}
	r.end += int64(len(data))
	return nil
}

// failure says why a run may have had only a part of the input.
func (r *replay) failure() error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

func (r *replay) close() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.whole = true; r.kept != r.source {
		r.kept.Close() // a nil file refuses, and no more
	}
}
