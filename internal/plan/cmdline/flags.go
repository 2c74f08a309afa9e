package cmdline

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// applyFlags applies all but the later programs' own policies, which it returns.
func (p *parser) applyFlags(all []word) (own [][]word, err error) {
	own = make([][]word, len(p.Programs))
	var common []word
	for _, w := range all {
		switch {
		case w.option == nil:
			p.Programs[w.program].Args = w.args
		case w.option.scope == laterProgram && w.program > 0:
			own[w.program] = append(own[w.program], w)
		default:
			common = append(common, w)
		}
	}
	p.strength = math.MaxInt
	return own, p.applyWords(common)
}

func (p *parser) applyWords(all []word) error {
	last := map[*Option]word{} // under the first of its rivals
	decided := map[matter]word{}
	for _, w := range all {
		o := w.option
		p.current = w.program
		earlier, repeated := last[p.firstRival(o)]
		differs := repeated && (earlier.option != o || !slices.Equal(earlier.args, w.args))
		if repeated && o.scope == wholeJob && earlier.program != w.program {
			if differs {
				p.warn("%v holds for the whole job, so %v is left aside", earlier, w)
			}
			continue
		}
		if differs && earlier.program == w.program && p.replaces(earlier, w) {
			p.warn("%v overrides %v", w, earlier)
		}
		if !isQualifier(w) {
			last[p.firstRival(o)] = w
		}
		before, pe, starter := p.decision(o.decides), p.Placement.Mapping, p.Launch.Starter
		if err := p.apply(o, w.args); err != nil {
			return w.blame(err)
		}
		after := p.decision(o.decides)
		if earlier, ok := decided[o.decides]; ok && earlier.option != o && before != "" && before != after {
			return fmt.Errorf("%v and %v both set the %s; keep one", earlier, w, o.decides)
		}
		if after != "" {
			decided[o.decides] = w
		}
		if before != after {
			delete(p.presets, o.decides)
		}
		if now := p.Placement.Mapping; pe.PE > 0 && now.PE != pe.PE && now.PEIsSlots != pe.PEIsSlots {
			p.warn("%v overrides the %d cores for each rank that were asked for before it", w, pe.PE)
		}
		if p.Launch.Starter != starter {
			p.starterSource = w.String()
		}
		p.dialect.hydraFlag = p.dialect.hydraFlag || o.hydra
	}
	return nil
}

// replaces reports whether a flag undoes an earlier one of its kind, rather than add to it.
func (p *parser) replaces(earlier, w word) bool {
	isList := func(w word) bool { return w.option == p.byName["host"] || w.option == p.byName["hosts"] }
	sameValue := len(w.args) > 0 && slices.Equal(earlier.args, w.args)
	adds := w.option.scope == cumulative || isQualifier(w) || isList(w) || isList(earlier)
	return w.option.Support == Works && !adds && !sameValue
}

// rivals lists the options that set one thing, so that only the last of each line counts.
func rivals() []string {
	return []string{
		"oversubscribe nooversubscribe", "enable-recovery disable-recovery", "disable-auto-cleanup enable-auto-cleanup",
		"tag-output prepend-rank prepend-pattern", "starter bootstrap", "ssh bootstrap-exec",
		"ssh-args bootstrap-exec-args", "timeout maxtime", "hostfile f hosts host", "ppn rr", "bind-to binding",
		"genvall genvnone", "envall envnone",
	}
}

func (p *parser) firstRival(o *Option) *Option {
	for _, line := range rivals() {
		names := strings.Fields(line)
		if slices.ContainsFunc(names, func(name string) bool { return p.byName[name] == o }) {
			return p.byName[names[0]]
		}
	}
	return o
}

func (p *parser) areRivals(a, b *Option) bool { return p.firstRival(a) == p.firstRival(b) }

// applyOwnPolicies gives a later program the job's policy, changed by the flags after its colon.
func (p *parser) applyOwnPolicies(own [][]word) error {
	r := &p.Placement
	job, rankfile, presets := r.Policy(), p.Hosts.Rankfile, p.presets
	p.presets = nil
	for i, flags := range own {
		gives := func(about matter) bool {
			return slices.ContainsFunc(flags, func(w word) bool { return w.option.decides == about && !isQualifier(w) })
		}
		if gives(theMapping) {
			r.CPUList = nil
		}
		if err := p.applyWords(flags); err != nil {
			return err
		}
		if p.Hosts.Rankfile != rankfile {
			return fmt.Errorf("a rankfile places the whole job, so name %s before the first program", p.Hosts.Rankfile)
		}
		// What the program says replaces what it would inherit and cannot go with.
		wide := r.Binding.Given && r.Binding.Level < topo.Core
		if wide && gives(theBinding) && r.Mapping == job.Mapping {
			r.Mapping.PE = 0
		} else if wide && !gives(theBinding) && r.Mapping.PE > 0 && r.Mapping.PE != job.Mapping.PE {
			r.Binding = place.Binding{}
		}
		if policy := r.Policy(); !policy.Equal(job) {
			if p.Launch.Staged {
				return fmt.Errorf("--staged runs all programs' tasks in the same places; give %v once, "+
					"before the first program", flags[0])
			}
			p.Programs[i].Own = &policy
		}
		r.SetPolicy(job)
	}
	p.presets = presets
	return nil
}
