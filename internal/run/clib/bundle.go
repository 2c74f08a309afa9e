package clib

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/muster-mpi/muster/internal/run/link"
)

// Pack reads a folder of libraries, for a host that lacks it.
func Pack(lib string) ([]link.LibraryFile, error) {
	entries, err := os.ReadDir(lib)
	if err != nil {
		return nil, err
	}
	var files []link.LibraryFile
	for _, e := range entries {
		if e.IsDir() {
			continue
		}
		file, path := link.LibraryFile{Name: e.Name()}, filepath.Join(lib, e.Name())
		// A link within the folder stays one, or the loader would take its two names for two libraries.
		if target, _ := os.Readlink(path); e.Type() == fs.ModeSymlink && target == filepath.Base(target) {
			file.Target = target
		} else if file.Bytes, err = os.ReadFile(path); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// Unpack writes what Pack has read into an empty folder.
func Unpack(lib string, files []link.LibraryFile) (err error) {
	for _, file := range files {
		switch path := filepath.Join(lib, file.Name); {
		case filepath.Dir(path) != filepath.Clean(lib):
			err = fmt.Errorf("%q is not the name of a file", file.Name)
		case file.Target != "":
			err = os.Symlink(file.Target, path)
		default:
			err = os.WriteFile(path, file.Bytes, 0o700)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
