package starter

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// self still works after the file has been deleted or replaced.
const self = "/proc/self/exe"

// Build identifies this binary. It is the hash of its contents that the Go
// linker records, which costs nothing to check on every host of every launch.
func Build() (string, error) {
	f, err := os.Open(self)
	if err != nil {
		return "", err
	}
	defer f.Close()
	head := make([]byte, 16<<10)
	if _, err := io.ReadFull(f, head); err != nil {
		return "", err
	}
	// An ELF note: the lengths of name and value, type 4, "Go", then the value.
	if i := bytes.Index(head, []byte("\x04\x00\x00\x00Go\x00\x00")); i >= 4 {
		if size := int(binary.LittleEndian.Uint32(head[i-4:])); size > 40 && size < len(head)-i-8 {
			return string(head[i+8:][:size]), nil
		}
	}
	image, err := readImage()
	return image.sum, err
}

// image is this binary, for sending.
type image struct {
	bytes []byte
	sum   string
}

func readImage() (image, error) {
	b, err := os.ReadFile(self)
	sum := sha256.Sum256(b)
	return image{b, hex.EncodeToString(sum[:])}, err
}

// CheckBuild makes sure that an agent is the launcher's own version.
func CheckBuild(want string) error {
	got, err := Build()
	if err == nil && got != want {
		path, _ := os.Executable()
		err = fmt.Errorf("%s is another build of muster than the launcher", path)
	}
	return err
}

// AcceptSent checks a binary that was sent to this host, and deletes its file.
func AcceptSent(sum string) error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	image, err := readImage()
	if err == nil && image.sum != sum {
		err = errors.New("the copy of muster arrived damaged")
	}
	if dir := filepath.Dir(path); strings.HasPrefix(filepath.Base(dir), "muster.") {
		err = errors.Join(err, os.Remove(path), os.Remove(dir))
	}
	return err
}
