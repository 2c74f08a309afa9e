//go:build !linux

package fileio

import (
	"errors"
	"os"
)

// Elsewhere all ranks are in one process, so no file system needs the care that NFS does.

func systemOf(*os.File) (system, bool) { return coherent, false }
func bypassCache(*os.File) error       { return errors.ErrUnsupported }
func refreshSize(*os.File)             {}
func refreshFolders(string)            {}
func dropCache(*os.File)               {}
func reserveUnseen(*os.File, int, int) {}
func reserve(*os.File, int) error      { return errors.ErrUnsupported }
