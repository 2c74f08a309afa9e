package output

import (
	"os"
	"path/filepath"
	"sync"
)

// diverted takes the output that Hydra's patterns send to files. Any number of ranks may share one.
type diverted struct {
	console *Console
	files   *files

	mu    sync.Mutex
	sinks map[string]*sink // of the files in which a line is unfinished
}

func (d *diverted) take(path string, f piece) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.sinks[path]
	if s == nil {
		if len(f.Data) == 0 {
			return // as under Hydra, a silent rank makes no file
		}
		if err := d.console.empty(path); err != nil {
			d.files.fail(err)
			return
		}
		s = &sink{to: appender{d.files, path}, fail: d.files.fail}
		d.sinks[path] = s
	}
	if s.take(f); s.isIdle() {
		delete(d.sinks, path)
	}
}

func (d *diverted) flush() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.sinks {
		s.flush()
	}
}

type appender struct {
	files *files
	path  string
}

func (a appender) Write(data []byte) (int, error) {
	a.files.mu.Lock()
	defer a.files.mu.Unlock()
	return len(data), a.files.add(a.path, data)
}

// empty starts a file afresh, unless this launch has done so: the jobs of an ensemble may share it.
func (c *Console) empty(path string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.emptied[path] {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	// A device or a named pipe has nothing to lose, and the pipe's reader would take a close for the end.
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		if err := os.Truncate(path, 0); err != nil {
			return err
		}
	}
	c.emptied[path] = true
	return nil
}
