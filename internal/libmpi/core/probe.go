//go:build libmpi

package main

import "C"

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
)

// muster_probe is the main function of muster-probe. It prints a survey of this host, or its result as a rank of a trial.
//
//export muster_probe
func muster_probe(transfer C.int) C.int { //nolint:staticcheck // it is C's name
	var report any
	var err error
	if transfer != 0 {
		report, err = core.TryTransfers(comm.ProcessConfig())
	} else {
		report, err = comm.SurveyFabric(comm.ProcessConfig())
	}
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(report)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}
