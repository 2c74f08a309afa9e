package clib

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/run/link"
)

// OfSource returns the language of a source file, or nil if a name is not that of one.
func OfSource(name string) *Language {
	l := languageWith(func(l *Language) bool { return slices.Contains(l.endings, filepath.Ext(name)) })
	if l == nil {
		return nil
	}
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || isProgram(name) {
		return nil
	}
	return l
}

// isProgram is for one with a name such as NAS's cg.C. The mode would not tell: some file systems make all executable.
func isProgram(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	var head [4]byte
	n, _ := io.ReadFull(f, head[:])
	return string(head[:n]) == elfMagic || strings.HasPrefix(string(head[:n]), "#!")
}

// Build compiles one source file and returns the executable. The compiler's messages go to stderr.
func (l *Language) Build(ctx context.Context, source string, stderr io.Writer) ([]byte, error) {
	if strings.HasPrefix(source, "-") || strings.HasPrefix(source, "@") {
		source = "./" + source
	}
	call := &Call{language: l, args: slices.Concat([]string{"-O2", "-g", source}, l.runFlags)}
	command, err := call.Words(func() (Tree, error) { return Ensure(ctx, stderr) })
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "muster-build")
	if err != nil {
		return nil, fmt.Errorf("cannot build %s: %w; set TMPDIR to a folder that you can write to", source, err)
	}
	defer func() { _ = os.RemoveAll(dir) }() // the program is no worse for a folder that stays
	program := filepath.Join(dir, "program")
	if l == &Fortran {
		command = append(command, "-J", dir) // for the files of the program's own modules
	}
	cmd := interruptible(ctx, append(command, "-o", program)...)
	cmd.Stderr = stderr
	if err := cmd.Run(); err != nil {
		return nil, &link.Failure{Status: link.StatusCannotExecute,
			Message: fmt.Sprintf("cannot build %s: %s: %v", source, command[0], err)}
	}
	return os.ReadFile(program)
}
