package main

import (
	"bytes"
	"fmt"

	_ "embed"
)

//go:embed twin/threads.c
var threadsSource []byte

// threadRows times messages to two threads that share a core.
func threadRows(o options, contenders []contender) ([]row, error) {
	const name = "latency, 8 B, to two threads on one core in turn"
	if !o.only.MatchString(name) {
		return nil, nil
	}
	all, err := compile(o, contenders, "threads", threadsSource)
	if err != nil {
		return nil, err
	}
	r, err := measure(newRow(name, "µs", len(contenders)), o.rounds, func(i int) (us float64, err error) {
		if all[i] == nil {
			return 0, errSkipped
		}
		var out bytes.Buffer
		if _, err = execute(contenders[i].launch(2, true, all[i]...), contenders[i].env(false), &out); err == nil {
			_, err = fmt.Fscan(&out, &us)
		}
		return us, err
	})
	return []row{r}, err
}
