package tune

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxLine bounds what is kept of a line that never ends.
	maxLine = 1 << 20
	// A failure is shown with the last tailLines of the output, each cut to tailWidth.
	tailLines, tailWidth = 6, 200
)

// Stream names the standard output or error of one rank.
type Stream struct {
	Job, Rank int
	Stderr    bool
}

// Output reads what the ranks of one run print. It keeps the figure, and the last lines.
type Output struct {
	pattern, number *regexp.Regexp
	maximize        bool
	begun           map[Stream][]byte // lines that have not ended
	figures         map[Stream]float64
	tail            []string
}

// NewOutput returns an Output that looks for a figure, unless pattern is nil.
func NewOutput(pattern *regexp.Regexp, maximize bool) *Output {
	o := &Output{pattern: pattern, maximize: maximize, begun: map[Stream][]byte{}, figures: map[Stream]float64{}}
	if pattern != nil {
		// The 2 of "L2" is no number, and Fortran may write an exponent with D.
		o.number = regexp.MustCompile(`(?:^|[^\w.])([-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?)`)
	}
	return o
}

// Write takes the next bytes of a stream.
func (o *Output) Write(from Stream, data []byte) {
	if begun := o.begun[from]; len(begun) > 0 {
		data = append(begun, data...)
	}
	end := bytes.LastIndexAny(data, "\r\n") + 1
	if len(data)-end > maxLine {
		end = len(data)
	}
	o.read(from, data[:end])
	o.begun[from] = slices.Clone(data[end:])
}

// read goes through whole lines from the last, which spares it most of them: it shares the cores with the ranks.
func (o *Output) read(from Stream, text []byte) {
	var last []string
	for found := o.pattern == nil; len(text) > 0 && (!found || len(last) < tailLines); {
		start := bytes.LastIndexAny(text, "\r\n")
		line := text[start+1:]
		if text = text[:max(start, 0)]; len(last) < tailLines && len(bytes.TrimSpace(line)) > 0 {
			last = append(last, string(line[:min(len(line), tailWidth)]))
		}
		if !found {
			var figure float64
			if figure, found = o.figureIn(line); found {
				o.figures[from] = figure
			}
		}
	}
	slices.Reverse(last)
	o.tail = append(o.tail, last...)
	o.tail = o.tail[max(len(o.tail)-tailLines, 0):]
}

func (o *Output) figureIn(line []byte) (float64, bool) {
	match := o.pattern.FindSubmatchIndex(line)
	switch {
	case match == nil:
		return 0, false
	case len(match) > 2 && match[2] >= 0:
		line = line[match[2]:match[3]]
	default:
		line = line[match[0]:]
	}
	number := o.number.FindSubmatch(line)
	if number == nil {
		return 0, false
	}
	figure, err := strconv.ParseFloat(strings.Replace(strings.ToLower(string(number[1])), "d", "e", 1), 64)
	return figure, err == nil
}

// Close reads the lines that have not ended.
func (o *Output) Close() {
	for from, begun := range o.begun {
		o.read(from, begun)
	}
	clear(o.begun)
}

// Figure returns the last one that was printed. If several ranks print one, the worst counts: the others wait for it.
func (o *Output) Figure() (worst float64, found bool) {
	for _, figure := range o.figures {
		if !found || (figure < worst) == o.maximize {
			worst, found = figure, true
		}
	}
	return worst, found
}

// Tail returns the last lines that are not blank.
func (o *Output) Tail() []string { return o.tail }
