package clib

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/muster-mpi/muster/internal"
)

// eachSource visits the files of a module that holds only the library, without its tests.
func eachSource(visit func(path string, text []byte) error) error {
	if err := visit("go.mod", []byte(internal.LibraryGoMod)); err != nil {
		return err
	}
	if err := visit("go.sum", []byte(internal.LibraryGoSum)); err != nil {
		return err
	}
	return fs.WalkDir(internal.LibrarySources, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "testdata":
			return fs.SkipDir
		case entry.IsDir() || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		text, err := internal.LibrarySources.ReadFile(path)
		if err != nil {
			return err
		}
		return visit("internal/"+path, text)
	})
}

var sum struct {
	sync.Once
	text string
}

// Sum identifies the library's sources. Libraries of different sums may not understand each other.
func Sum() string {
	sum.Do(func() {
		hash := sha256.New()
		_ = eachSource(func(path string, text []byte) error { // neither embedded files nor a hash can fail
			fmt.Fprintf(hash, "%s %d\n", path, len(text))
			_, err := hash.Write(text)
			return err
		})
		sum.text = fmt.Sprintf("%x", hash.Sum(nil)[:10])
	})
	return sum.text
}

func writeSources(dir string) error {
	return eachSource(func(path string, text []byte) error {
		path = filepath.Join(dir, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		return os.WriteFile(path, text, 0o666)
	})
}
