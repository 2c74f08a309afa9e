package stall

import (
	"encoding/json"
	"fmt"
	"net"
)

// Variable names the socket where a launcher asks its ranks. A rank connects and
// writes its number on a line. For each byte that it reads, it writes its State as a line of JSON.
const Variable = "MUSTER_WATCH"

// Answer serves a launcher's questions until it goes away. A rank runs just as well without.
func Answer(socket string, rank int, state func() State) {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return
	}
	defer conn.Close()
	if _, err := fmt.Fprintln(conn, rank); err != nil {
		return
	}
	var question [1]byte
	out := json.NewEncoder(conn)
	for {
		if _, err := conn.Read(question[:]); err != nil {
			return
		}
		s := state()
		s.Stuck = s.Stuck && ProcessIsIdle()
		if out.Encode(s) != nil {
			return
		}
	}
}
