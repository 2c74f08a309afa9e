// Package pmi speaks the process management interfaces of MPICH and Slurm: a
// server for PMI-1 and PMI-2, and a client for PMI-1.
//
// A PMI-1 message is a line, and a PMI-2 message has its length in six columns:
//
//	cmd=get kvsname=job key=k
//	18    cmd=kvs-get;key=k;
package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

const (
	maxLine    = 1024     // MPICH's buffer for a PMI-1 line, and so the most that we send
	maxMessage = 64 << 10 // the most that we read, in either version
	maxName    = 256      // of a job
	maxKey     = 64
	maxValue   = 1024
	lengthSize = 6 // columns of a PMI-2 length
)

// errProtocol marks bytes that are not PMI, as opposed to a lost connection.
var errProtocol = errors.New("malformed PMI message")

// fields is a message. Its command is the field "cmd".
type fields map[string]string

// readLine returns the next line without its newline.
func readLine(r *bufio.Reader) (string, error) {
	var line []byte
	for {
		part, err := r.ReadSlice('\n')
		line = append(line, part...)
		switch {
		case len(line) > maxMessage:
			return "", fmt.Errorf("%w: a line is longer than %d bytes", errProtocol, maxMessage)
		case err == nil:
			return string(line[:len(line)-1]), nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return "", err
		}
	}
}

// parseLine splits a PMI-1 line. A message is free text, so it takes the rest.
func parseLine(line string) fields {
	f := fields{}
	line, message, ok := strings.Cut(line, " message=")
	if ok {
		f["message"] = message
	}
	for word := range strings.SplitSeq(line, " ") {
		if key, value, ok := strings.Cut(word, "="); ok {
			f[key] = value
		}
	}
	return f
}

// formatLine makes a PMI-1 line of a command, then keys and values in turn.
func formatLine(cmd string, pairs ...string) string {
	line := "cmd=" + cmd
	for i := 0; i < len(pairs); i += 2 {
		line += " " + pairs[i] + "=" + pairs[i+1]
	}
	return line + "\n"
}

// readFrame returns the body of the next PMI-2 message.
func readFrame(r io.Reader) (string, error) {
	var head [lengthSize]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return "", err
	}
	n, err := strconv.Atoi(strings.TrimSpace(string(head[:])))
	if err != nil || n < 0 || n > maxMessage {
		return "", fmt.Errorf("%w: %q is not a length up to %d", errProtocol, head[:], maxMessage)
	}
	body := make([]byte, n)
	_, err = io.ReadFull(r, body)
	return string(body), err
}

// parseFrame splits the body of a PMI-2 message, in which ";;" is a semicolon.
func parseFrame(body string) fields {
	f := fields{}
	for body != "" {
		end := 0
		for end < len(body) && (body[end] != ';' || strings.HasPrefix(body[end:], ";;")) {
			if body[end] == ';' {
				end++
			}
			end++
		}
		if key, value, ok := strings.Cut(body[:end], "="); ok {
			f[key] = strings.ReplaceAll(value, ";;", ";")
		}
		body = body[min(end+1, len(body)):]
	}
	return f
}

// formatFrame makes a PMI-2 message of a command, then keys and values in turn.
func formatFrame(cmd string, pairs ...string) string {
	body := "cmd=" + cmd + ";"
	for i := 0; i < len(pairs); i += 2 {
		body += pairs[i] + "=" + strings.ReplaceAll(pairs[i+1], ";", ";;") + ";"
	}
	return fmt.Sprintf("%-*d%s", lengthSize, len(body), body)
}
