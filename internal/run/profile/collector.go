package profile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/link"
)

// Collector makes the profile of a launch. It is safe for concurrent use.
type Collector struct {
	summary   bool
	origin    time.Time
	files     []*file
	traceFile *file // the last of them, or nil

	mu       sync.Mutex // guards the rest
	profile  *profile
	trace    *trace // nil until a rank comes
	emptying error  // of the trace's file
}

// file is an output. What it held stays until there is something to put in its place.
type file struct {
	*os.File
	flag    string
	info    os.FileInfo
	created bool
}

// Start opens the files that are asked for.
func Start(wish cmdline.Profile) (*Collector, error) {
	c := &Collector{summary: wish.Summary, origin: time.Now(), profile: newProfile()}
	var err error
	for _, name := range wish.Files {
		if err == nil {
			_, err = c.open("--profile-file", name)
		}
	}
	if err == nil && wish.Trace != "" {
		c.traceFile, err = c.open("--trace", wish.Trace)
	}
	if err != nil {
		c.discard()
		return nil, err
	}
	return c, nil
}

func (c *Collector) open(flag, name string) (*file, error) {
	_, err := os.Lstat(name)
	f := &file{flag: flag, created: errors.Is(err, os.ErrNotExist)}
	if f.File, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o666); err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	c.files = append(c.files, f)
	if f.info, err = f.Stat(); err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if i := slices.IndexFunc(c.files, func(other *file) bool { return os.SameFile(other.info, f.info) }); c.files[i] != f {
		return nil, fmt.Errorf("%s: %s is the file of %s too; give each its own", flag, name, c.files[i].flag)
	}
	return f, nil
}

// discard leaves the files as they were found.
func (c *Collector) discard() {
	for _, f := range c.files {
		if f.Close(); f.created {
			_ = os.Remove(f.Name()) // if it stays, it is empty
		}
	}
}

func (f *file) empty() error {
	if !f.info.Mode().IsRegular() {
		return nil
	}
	return f.Truncate(0)
}

// Wish returns what to ask of the agents for a job of so many ranks.
func (c *Collector) Wish(ranks int) *link.Profile {
	if c.traceFile == nil {
		return &link.Profile{}
	}
	return &link.Profile{Events: roomFor(ranks)}
}

// Receive reads a host's stream to its end, and closes it.
func (c *Collector) Receive(stream io.ReadWriteCloser, from Source) {
	defer stream.Close()
	var current *tracedRank
	var message link.Profiled
	err := link.TellTime(stream, c.origin)
	for in := bufio.NewReader(stream); err == nil && !message.End; {
		if message, err = link.ReadMessage[link.Profiled](in); err == nil {
			current = c.take(message, from, current)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.trace.end(current); err != nil {
		c.profile.lostHosts = append(c.profile.lostHosts, from.Host)
	}
}

// take returns the rank whose calls may follow.
func (c *Collector) take(message link.Profiled, from Source, current *tracedRank) *tracedRank {
	c.mu.Lock()
	defer c.mu.Unlock()
	if message.Rank == nil {
		if current != nil {
			c.trace.add(current, message.Spans)
		}
		return current
	}
	r := c.profile.add(from, message.Rank)
	if c.traceFile == nil {
		return nil
	} else if c.trace == nil {
		c.trace, c.emptying = newTrace(c.traceFile), c.traceFile.empty()
	}
	c.trace.end(current)
	return c.trace.begin(r, message.Rank.Record)
}

// Finish writes the files, for a launch that has ended with a status and a message. It returns what to tell the user.
func (c *Collector) Finish(status int, ending string) (messages []string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.profile
	if p.status, p.ending = status, ending; p.listed == 0 {
		if c.discard(); p.lostHosts != nil {
			messages = []string{"there is no profile, since no rank's figures have arrived"}
		}
		return messages, nil
	}
	if p.settle(); c.summary {
		messages = append(messages, p.summary())
	} else {
		for _, sentence := range p.gaps() {
			messages = append(messages, "profile: "+strings.ToLower(sentence[:1])+sentence[1:])
		}
	}
	for _, f := range c.files {
		var failure error
		if f == c.traceFile {
			var loss string
			if loss, failure = c.trace.close(); loss != "" {
				messages = append(messages, loss)
			}
			failure = cmp.Or(c.emptying, failure)
		} else if failure = f.empty(); failure == nil && strings.EqualFold(filepath.Ext(f.Name()), ".json") {
			failure = p.writeJSON(f)
		} else if failure == nil {
			failure = p.writePage(f)
		}
		if failure = cmp.Or(failure, f.Close()); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", f.flag, failure))
		}
	}
	return messages, err
}
