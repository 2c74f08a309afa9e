package ps

import (
	"context"
	"encoding/xml"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

// schedulerTime is how long a scheduler may take to answer.
const schedulerTime = 30 * time.Second

// ask returns what a scheduler's command prints, or "" if it is missing or fails.
func ask(name string, args ...string) string {
	ctx, cancel := context.WithTimeout(context.Background(), schedulerTime)
	defer cancel()
	out, err := exec.CommandContext(ctx, name, args...).Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}

// SlurmJob is a running job of Slurm's, and its number of nodes.
type SlurmJob struct {
	ID    string
	Nodes int
}

// SlurmJobs returns the jobs that an id stands for. It may be that of a step, of an array, or of one of its tasks.
func SlurmJobs(id string) (jobs []SlurmJob) {
	id, _, _ = strings.Cut(id, ".")
	for line := range strings.Lines(ask("squeue", "--noheader", "--states=R", "--format=%A %D", "--jobs="+id)) {
		var j SlurmJob
		if _, err := fmt.Sscan(line, &j.ID, &j.Nodes); err == nil {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// FirstHost returns the host on which PBS, Torque, Grid Engine or LSF runs a job's script, or "".
func FirstHost(id string) string {
	if id[0] < '0' || id[0] > '9' {
		return "" // it could pass for an option
	}
	// PBS wraps long lines with a tab.
	full := strings.ReplaceAll(ask("qstat", "-f", id), "\n\t", "")
	if m := regexp.MustCompile(`(?m)^\s*exec_host = ([^/+\s]+)`).FindStringSubmatch(full); m != nil {
		return m[1]
	}
	var gridEngine struct {
		Jobs []struct {
			ID    string `xml:"JB_job_number"`
			Queue string `xml:"queue_name"`
		} `xml:"queue_info>job_list"`
	}
	_ = xml.Unmarshal([]byte(ask("qstat", "-xml", "-s", "r")), &gridEngine) // another scheduler's qstat gives no jobs
	for _, j := range gridEngine.Jobs {
		if _, host, ok := strings.Cut(j.Queue, "@"); ok && j.ID == id {
			return host
		}
	}
	if host := strings.Fields(ask("bjobs", "-noheader", "-o", "first_host", id)); len(host) == 1 && host[0] != "-" {
		return host[0]
	}
	return ""
}
