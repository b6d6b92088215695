// Package textfile owns reading the files that an operator writes: settings, credentials and certificates.
// No error names the path, since a secret may have been given in its place by mistake.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"a13n-envd/platform"
)

// MaxBytes is the limit for a file whose kind has none of its own.
const MaxBytes = 16 << 20

var errNotRegular = errors.New("it is not a regular file")

// Read reads a regular file of up to limit bytes, and decodes it by its byte order mark, if any.
func Read(path string, limit int64) ([]byte, error) {
	data, err := readBytes(path, limit)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

func readBytes(path string, limit int64) ([]byte, error) {
	size, err := Size(path)
	if err != nil {
		return nil, err
	}
	if size > limit {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", size, limit)
	}
	// The file may have been swapped meanwhile, for a FIFO or an endless device.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, platform.WithoutPath(err)
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errNotRegular
	}
	data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	n, err := data.ReadFrom(io.LimitReader(file, limit+1))
	if n > limit {
		return nil, fmt.Errorf("it has more than the limit of %d bytes", limit)
	}
	return data.Bytes(), platform.WithoutPath(err)
}

// Size follows links, and fails for anything but a regular file.
func Size(path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, platform.WithoutPath(err)
	}
	if !info.Mode().IsRegular() {
		return 0, errNotRegular
	}
	return info.Size(), nil
}
