package starter

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/link"
)

// CallbackVariable carries an invitation, where the starter carries the environment.
const CallbackVariable = "MUSTER_CALLBACK"

const handshakeTime = 10 * time.Second

// invitation tells an agent how to call the launcher. It holds the job's
// secret, so it never appears in arguments.
type invitation struct {
	Secret    []byte
	Hostname  string
	Addresses []string
	Port      int
}

// tlsConfig derives one key from the secret. Each end proves that it has that key, and accepts no other.
func (inv invitation) tlsConfig() (*tls.Config, error) {
	if len(inv.Secret) != ed25519.SeedSize {
		return nil, errors.New("the invitation is damaged")
	}
	key := ed25519.NewKeyFromSeed(inv.Secret)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		Certificates:       []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true, // there is no name or authority to check; VerifyConnection checks the key
		VerifyConnection: func(state tls.ConnectionState) error {
			if peer, ok := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey); !ok ||
				!bytes.Equal(peer, key.Public().(ed25519.PublicKey)) {
				return errors.New("the other end is not of this job")
			}
			return nil
		},
	}, err
}

// switchboard takes the calls of agents whose starter gives them no usable streams.
type switchboard struct {
	listener net.Listener
	text     string // the encoded invitation

	mu    sync.Mutex
	calls map[string]chan net.Conn // by the name that the agent gives
}

func newSwitchboard(ports []cmdline.PortRange) (*switchboard, error) {
	inv := invitation{Secret: make([]byte, ed25519.SeedSize)}
	_, _ = rand.Read(inv.Secret) // it cannot fail
	config, err := inv.tlsConfig()
	if err != nil {
		return nil, err
	}
	s := &switchboard{calls: map[string]chan net.Conn{}}
	if s.listener, err = listen(ports); err != nil {
		return nil, err
	}
	inv.Port = s.listener.Addr().(*net.TCPAddr).Port
	inv.Hostname, _ = os.Hostname()      // without it, agents just try every address
	addresses, _ := net.InterfaceAddrs() // without them, only this host's agent gets through
	for _, a := range addresses {
		if network, ok := a.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			inv.Addresses = append(inv.Addresses, network.IP.String())
		}
	}
	text, err := json.Marshal(inv)
	s.text = string(text)
	go s.answer(config)
	return s, err
}

// listen takes the first free port of those allowed.
func listen(ports []cmdline.PortRange) (listener net.Listener, err error) {
	if ports == nil {
		return net.Listen("tcp", ":0")
	}
	for _, r := range ports {
		for port := r.First; port <= r.Last; port++ {
			if listener, err = net.Listen("tcp", ":"+strconv.Itoa(port)); err == nil {
				return listener, nil
			}
		}
	}
	return nil, fmt.Errorf("no port of oob_tcp_dynamic_ipv4_ports is free; allow more (%w)", err)
}

// called is the Conn over a call.
func called(conn net.Conn, p *process) *Conn {
	tcp := conn.(*tls.Conn).NetConn().(*net.TCPConn)
	witness := func() link.Evidence { return evidenceOf(tcp) }
	return &Conn{Reader: conn, Writer: conn, Witness: witness, closers: []io.Closer{conn}, process: p}
}

func (s *switchboard) line(name string) chan net.Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls[name] == nil {
		s.calls[name] = make(chan net.Conn, 1)
	}
	return s.calls[name]
}

func (s *switchboard) answer(config *tls.Config) {
	for {
		raw, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(10 * time.Millisecond) // out of files: strangers' handshakes will time out
			continue
		}
		go func() {
			conn := tls.Server(raw, config)
			name, err := "", conn.SetDeadline(time.Now().Add(handshakeTime))
			if err == nil {
				name, err = link.ReadMessage[string](conn)
			}
			if err == nil && conn.SetDeadline(time.Time{}) == nil {
				select {
				case s.line(name) <- conn:
					return
				default:
				}
			}
			raw.Close()
		}()
	}
}

// Call connects an agent to its launcher. The invitation is in a file, if one is named, or in the environment.
func Call(name, file string) (*Conn, error) {
	text := []byte(os.Getenv(CallbackVariable))
	if file != "" {
		var err error
		if text, err = os.ReadFile(file); err != nil {
			return nil, fmt.Errorf("%w; the hosts must share the home directory", err)
		}
	}
	var inv invitation
	if err := json.Unmarshal(text, &inv); err != nil {
		return nil, fmt.Errorf("the scheduler did not pass on %s: %w", CallbackVariable, err)
	}
	config, err := inv.tlsConfig()
	if err != nil {
		return nil, err
	}
	routes := [][]string{inv.Addresses}
	if hostname, _ := os.Hostname(); hostname == inv.Hostname {
		routes = [][]string{{"127.0.0.1"}, inv.Addresses}
	}
	for _, addresses := range routes {
		var conn net.Conn
		if conn, err = dialAny(addresses, inv.Port, config); err == nil {
			return called(conn, nil), link.WriteMessage(conn, name)
		}
	}
	return nil, fmt.Errorf("cannot reach the launcher on %s: %w", inv.Hostname, err)
}

// dialAny tries all addresses at once, since some lead nowhere or to another machine.
func dialAny(addresses []string, port int, config *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTime)
	defer cancel()
	type result struct {
		conn net.Conn
		err  error
	}
	results := make(chan result, len(addresses))
	for _, address := range addresses {
		go func() {
			conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp",
				net.JoinHostPort(address, strconv.Itoa(port)))
			results <- result{conn, err}
		}()
	}
	errs := []error{errors.New("no address answers")}
	for range addresses {
		r := <-results
		if r.err == nil {
			return r.conn, nil // the launcher drops any other that never gives a name
		}
		errs = append(errs, r.err)
	}
	return nil, errors.Join(errs...)
}
