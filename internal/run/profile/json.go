package profile

import (
	"encoding/json"
	"io"
	"strings"
)

// formatVersion is that of the JSON, the page and the trace. Fields may be added without a new one.
const formatVersion = 1

type jsonProfile struct {
	Version    int         `json:"version"`
	Conclusion string      `json:"conclusion"`
	Missing    []string    `json:"missing,omitempty"`
	Status     int         `json:"status"`
	Message    string      `json:"message,omitempty"`
	Wall       float64     `json:"wall_s"`
	Jobs       []jsonJob   `json:"jobs"`
	Ranks      []jsonRank  `json:"ranks"`
	Calls      []jsonCall  `json:"calls,omitempty"`
	Traffic    []jsonPair  `json:"traffic,omitempty"`
	Unlisted   *jsonVolume `json:"unlisted_traffic,omitempty"`
}

type jsonJob struct {
	Job        int      `json:"job"`
	Line       int      `json:"line,omitempty"`
	Spawned    bool     `json:"spawned,omitempty"`
	Command    string   `json:"command,omitempty"`
	Size       int      `json:"size"`
	Conclusion string   `json:"conclusion"`
	Imbalance  *float64 `json:"imbalance,omitempty"`
	Late       []int    `json:"late_ranks,omitempty"`
	Starved    []int    `json:"starved_ranks,omitempty"`
}

type jsonRank struct {
	Job      int     `json:"job"`
	Rank     int     `json:"rank"`
	Host     string  `json:"host"`
	Start    float64 `json:"start_s"`
	Wall     float64 `json:"wall_s"`
	CPU      float64 `json:"cpu_s"`
	CoreWait float64 `json:"core_wait_s"`
	MaxRSS   int64   `json:"max_rss_bytes"`
	*jsonInMPI
}

type jsonInMPI struct {
	MPI     float64 `json:"mpi_s"`
	Outside float64 `json:"outside_mpi_s"`
	Threads int     `json:"calls_at_once"`
}

type jsonCall struct {
	Call       string  `json:"call"`
	Site       string  `json:"site"`
	File       string  `json:"file,omitempty"`
	Function   string  `json:"function,omitempty"`
	Count      uint64  `json:"count"`
	Seconds    float64 `json:"seconds"`
	Longest    float64 `json:"longest_s"`
	Bytes      uint64  `json:"bytes"`
	Unfinished int     `json:"unfinished,omitempty"`
}

type jsonPair struct {
	Job  int   `json:"job"`
	From int32 `json:"from"`
	To   int32 `json:"to"`
	jsonVolume
}

type jsonVolume struct {
	Messages uint64 `json:"messages"`
	Bytes    uint64 `json:"bytes"`
}

func paragraph(sentences []string) string { return capital(strings.Join(sentences, " ")) }

func (p *profile) writeJSON(w io.Writer) error {
	out := jsonProfile{
		Version: formatVersion, Conclusion: paragraph(p.conclusion()), Missing: p.gaps(), Status: p.status,
		Message: p.ending, Wall: elapsed(p.ranks()).Seconds(),
	}
	for _, j := range p.jobs {
		out.Jobs = append(out.Jobs, j.json())
		for _, r := range j.ranks {
			out.Ranks = append(out.Ranks, r.json())
		}
	}
	for _, c := range p.calls {
		out.Calls = append(out.Calls, jsonCall{
			c.name, c.site.String(), c.site.File, c.site.Function, c.count, c.time.Seconds(), c.longest.Seconds(), c.bytes, c.unfinished,
		})
	}
	for _, pair := range p.traffic.pairs {
		out.Traffic = append(out.Traffic, jsonPair{pair.job.number, pair.from, pair.to, jsonVolume(pair.Volume)})
	}
	if p.traffic.pruned {
		out.Unlisted = new(jsonVolume(p.traffic.unlisted()))
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(out)
}

func (j *job) json() jsonJob {
	out := jsonJob{Job: j.number, Line: j.line, Spawned: j.inRun > 1, Size: j.size, Conclusion: paragraph(j.verdict.sentences)}
	if !out.Spawned {
		out.Command = j.command
	}
	if j.comparesRanks() {
		out.Imbalance = &j.verdict.imbalance
	}
	for _, r := range j.verdict.awaited {
		if j.verdict.finding == lateRanks {
			out.Late = append(out.Late, r.number)
		} else {
			out.Starved = append(out.Starved, r.number)
		}
	}
	return out
}

func (r *rank) json() jsonRank {
	out := jsonRank{r.job.number, r.number, r.host, r.start.Seconds(), r.Wall.Seconds(), r.CPU.Seconds(), r.Queued.Seconds(), r.MaxRSS, nil}
	if r.recorded {
		out.jsonInMPI = &jsonInMPI{r.inMPI.Seconds(), r.outside().Seconds(), r.threads}
	}
	return out
}
