package core

import "github.com/muster-mpi/muster/internal/comm"

// Gauge is a number about a rank that a tool can watch.
type Gauge struct {
	Name, Description string
	Category          string
	IsCounter         bool // it only grows; otherwise it is a level
	Of                func(comm.Counts) uint64
}

// Gauges returns all that there are, always in the same order.
func Gauges() []Gauge {
	return []Gauge{
		{"packets_sent", "The packets that this rank has sent, those of the protocol included.", "transports", true,
			func(c comm.Counts) uint64 { return c.Sent }},
		{"packets_received", "The packets that have reached this rank, those of the protocol included.", "transports", true,
			func(c comm.Counts) uint64 { return c.Received }},
		{"peers", "The processes to which this rank has sent a packet.", "transports", false,
			func(c comm.Counts) uint64 { return c.Peers }},
		{"unexpected_recvq_length", "The messages that have arrived, and wait for a receive.", "matching", false,
			func(c comm.Counts) uint64 { return c.Unexpected }},
		{"posted_recvq_length", "The receives that wait for a message.", "matching", false,
			func(c comm.Counts) uint64 { return c.Posted }},
	}
}

// Meter is one tool's view of a gauge. A level always runs. A counter starts at 0, and counts only while it runs.
type Meter struct {
	Gauge
	running bool
	value   uint64 // when it was last started, stopped or set
	then    uint64 // the gauge's at that time
}

// Read returns the meter's value, given the present counts.
func (m *Meter) Read(now comm.Counts) uint64 {
	switch {
	case !m.IsCounter:
		return m.Of(now)
	case m.running:
		return m.value + m.Of(now) - m.then
	}
	return m.value
}

// Run starts or stops a counter.
func (m *Meter) Run(now comm.Counts, running bool) {
	m.Set(now, m.Read(now))
	m.running = running
}

// Set gives a counter a value.
func (m *Meter) Set(now comm.Counts, value uint64) { m.value, m.then = value, m.Of(now) }
