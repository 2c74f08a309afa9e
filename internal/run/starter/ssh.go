package starter

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// Greeting is what an agent prints when its link begins. All before it is a login script's.
const Greeting = "\nMUSTER-READY\n"

// NoInput is what the other host says if the launcher's bytes never reach it.
const NoInput = "muster got no input; a command used for ssh must pass standard input on, as kubectl exec does with -i"

const (
	needsBinary = "MUSTER-NEEDS-BINARY"
	gotMore     = "MUSTER-GOT-MORE"
	connection  = "MUSTER-CONNECTION"
	maxBanner   = 1 << 20
)

// bootstrap runs on the other host under /bin/sh. It uses the muster at the
// launcher's own path ($1) if that is the same build ($2) and, where $3 says
// so, the user's own file. Otherwise it asks for the binary, which deletes
// itself once it runs, and says so as the pieces arrive. $4 is the resource
// limits, but for that on files, $5: Go keeps a high one for itself only if it was started with the ranks'.
// An agent that was killed (137) needs no second try. It is one line without ' or !, so that csh passes it on.
const bootstrap = `echo; echo ` + connection + ` $SSH_CONNECTION; ` + guarded + `; ` +
	`[ -z "$5" ] || ulimit -Sn "$5" 2>/dev/null || ulimit -Sn "$(ulimit -Hn)"; ` +
	`[ -x "$1" ] && { [ "$3" = any ] || [ -O "$1" ]; } && guarded "$@" 4>&1 5<"$1"; ` +
	`case $? in 0|137) exit;; esac; ` +
	`PATH=$PATH:/usr/bin:/bin; echo; echo ` + needsBinary + ` $(uname -sm); ` +
	`read size sum || { echo "` + NoInput + `" >&2; exit 1; }; umask=$(umask); umask 077; ` +
	`for base in "$XDG_RUNTIME_DIR" "$TMPDIR" /tmp /dev/shm /var/tmp "$HOME"; do ` +
	`[ -n "$base" ] && dir=$(mktemp -d "$base/muster.XXXXXXXX" 2>/dev/null) || continue; file=$dir/muster; ` +
	`if : >"$file" && chmod 700 "$file" && [ -x "$file" ]; then trap "rm -rf \"\$dir\"" EXIT HUP PIPE TERM; ` +
	`head -c "$size" | { had=0; while said=$(dd bs=32768 count=32 2>&1 >>"$file") || { echo "$said" >&2; false; } && ` +
	`has=$(wc -c <"$file") && [ $has -gt $had ]; do had=$has; echo ` + gotMore + `; done; }; ` +
	`[ $(wc -c <"$file") -eq "$size" ] && umask $umask && "$file" agent --sent "$sum" --limits "$4"; exit; fi; ` +
	`rm -rf "$dir"; done; echo "found no folder that muster can be copied to and run from" >&2; exit 1`

// guarded is the function of bootstrap that runs an installed agent, and is its guard. The agent says on descriptor 3
// how to clean up after it. Descriptor 4 is the link, and 5 is the binary, whose name may be another file's by then.
const guarded = `guarded() { sweep=$("$1" agent --build "$2" --limits "$4" --shell 3>&1 >&4 4>&- 5<&-) && return; ` +
	`code=$?; [ -z "$sweep" ] || eval "/proc/self/fd/5 $sweep"; return $code; }`

// login is all that it takes to start an agent over ssh. Agents get it too, to start further ones.
type login struct {
	Command []string // up to and including the host
	Path    string   // of the launcher's binary
	Build   string
	Owned   bool // the launcher's binary is the user's own file, so the remote one must be
	Limits  string
	Files   string // the soft limit on open files, unless Limits has that
}

// supplier is the side of a login that stays behind.
type supplier struct {
	image   func() (image, error) // the binary, for a host that lacks it
	started func(*process)
	moved   func() // called as the binary's bytes get under way, and as they arrive
}

func sshCommand(command, args []string, h alloc.Host) ([]string, error) {
	if command == nil {
		command = []string{"ssh"}
	}
	command = slices.Concat(command, args)
	if filepath.Base(command[0]) != "ssh" {
		// Nothing is known of its options, so it gets just what Open MPI would give it.
		if strings.HasPrefix(cmp.Or(h.User, h.Name), "-") {
			return nil, fmt.Errorf("%s would take the host name for an option", command[0])
		}
		return append(command, strings.TrimPrefix(h.User+"@"+h.Name, "@")), nil
	}
	command = append(command, "-T", "-x")
	if h.User != "" {
		command = append(command, "-l", h.User)
	}
	if h.Port != 0 {
		command = append(command, "-p", strconv.Itoa(h.Port))
	}
	return append(command, "--", h.Name), nil
}

// connect logs in and waits for the agent.
func (l login) connect(ctx context.Context, s supplier) (*Conn, error) {
	if _, err := exec.LookPath(l.Command[0]); err != nil {
		return nil, fmt.Errorf("cannot find %s; install it, or name another command with --ssh", l.Command[0])
	}
	owner := "any"
	if l.Owned {
		owner = "own"
	}
	remote := "exec " + words.Shell("/bin/sh", "-c", bootstrap, "muster", l.Path, l.Build, owner, l.Limits, l.Files)
	c, err := startShielded(append(slices.Clip(l.Command), remote))
	if err != nil {
		return nil, err
	}
	s.started(c.process)
	stop := context.AfterFunc(ctx, func() {
		c.Close()
		c.process.stop(0, syscall.SIGKILL)
	})
	defer stop()
	if err := c.awaitGreeting(s); err != nil {
		c.Close()
		if said := c.Words(); said != "" && !errors.Is(err, errArchitecture) {
			err = fmt.Errorf("%s said: %s", filepath.Base(l.Command[0]), said)
		}
		return nil, err
	}
	return c, nil
}

var errArchitecture = errors.New("muster cannot run there")

func (c *Conn) awaitGreeting(s supplier) error {
	in := bufio.NewReader(c.Reader)
	c.Reader = in
	for read := 0; read < maxBanner; {
		raw, err := in.ReadSlice('\n')
		if read += len(raw); err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return errors.New("the connection closed before the agent started")
		}
		line := string(raw)
		switch word, rest, _ := strings.Cut(strings.TrimSpace(line), " "); {
		case line == Greeting[1:]:
			return nil
		case word == connection:
			c.Socket = parseSocket(rest)
		case word == gotMore:
			s.moved()
		case word == needsBinary:
			if err := sendBinary(c, rest, s); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("the login printed more than %d bytes before the agent started", maxBanner)
}

func sendBinary(w io.Writer, system string, s supplier) error {
	machine := cmp.Or(map[string]string{"amd64": "x86_64", "arm64": "aarch64", "386": "i686"}[runtime.GOARCH],
		runtime.GOARCH)
	if system != "Linux "+machine {
		return fmt.Errorf("%w: the host is %s, and this binary is for Linux %s; "+
			"a job's hosts must share one architecture", errArchitecture, system, machine)
	}
	img, err := s.image()
	if err == nil {
		_, err = fmt.Fprintf(w, "%d %s\n", len(img.bytes), img.sum)
	}
	for piece := range slices.Chunk(img.bytes, 64<<10) {
		if err == nil {
			_, err = w.Write(piece)
			s.moved()
		}
	}
	return err
}
