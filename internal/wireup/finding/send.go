package finding

import (
	"encoding/json"
	"net"
)

// Variable names the socket of a rank's agent. For each finding the rank connects, and writes it as JSON. The agent
// answers with one byte once it has passed that on, so the launcher hears of the finding before the rank's end.
const Variable = "MUSTER_FINDINGS"

// Send tells an agent of a finding.
func Send(socket string, f Finding) error {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err = json.NewEncoder(conn).Encode(f); err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	return err
}
