package files

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"time"

	"a13n-envd/eip"
	"a13n-envd/internal/confine"
	"a13n-envd/platform"
)

const (
	// maxVirtualBytes bounds a file that has to be read to learn its size.
	maxVirtualBytes = 16 << 20
	// virtualTimeout bounds one that, like a kernel log, waits for more instead of ending.
	virtualTimeout = time.Second
)

// openRegular checks the kind before it opens, since opening a device can have side effects.
func (e *entry) openRegular(system platform.OS, flag int, follow bool) (*os.File, fs.FileInfo, error) {
	info, err := statOf(e.Native, follow)
	if err != nil {
		return nil, nil, e.wireError(system, err)
	}
	if !info.Mode().IsRegular() {
		return nil, nil, e.notFile(info)
	}
	file, err := system.Open(e.Native, flag, follow)
	if err != nil {
		return nil, nil, e.wireError(system, err)
	}
	if info, err = file.Stat(); err == nil && !info.Mode().IsRegular() {
		err = e.notFile(info)
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	if info.Size() == 0 {
		// Files that take no deadline never block.
		_ = file.SetReadDeadline(time.Now().Add(virtualTimeout))
	}
	return file, info, nil
}

// source is a file for the daemon to read. It has an open File, or Content if its reported size is false.
type source struct {
	Info    eip.FileInfo
	Perm    fs.FileMode
	Content confine.Content `eip:"-"`
	File    *os.File        `eip:"-"`
}

var openSource = confine.NewFunc("files.open", func(_ context.Context, in *confine.Local, e *entry) (source, error) {
	return e.open(in.OS)
})

func (e *entry) open(system platform.OS) (source, error) {
	file, info, err := e.openRegular(system, os.O_RDONLY, true)
	if err != nil {
		return source{}, err
	}
	opened := source{Info: describe(e.Path, info), Perm: info.Mode().Perm()}
	if info.Size() > 0 && !system.Virtual(file, info) {
		opened.File = file
		return opened, nil
	}
	// The kernel's files misstate their size, and some check the reader's rights at each read, which must
	// not be the daemon's.
	defer file.Close()
	if opened.Content, err = io.ReadAll(io.LimitReader(file, maxVirtualBytes+1)); err != nil {
		return source{}, err
	}
	if len(opened.Content) > maxVirtualBytes {
		return source{}, eip.Errorf(eip.QuotaExceeded, "%s reports no true size and holds more than %d bytes", e, maxVirtualBytes)
	}
	opened.Info.SizeBytes = new(uint64(len(opened.Content)))
	return opened, nil
}

func (s *source) size() int64 {
	if s.Info.SizeBytes == nil {
		return 0
	}
	return int64(*s.Info.SizeBytes)
}

func (s *source) reader() interface {
	io.Reader
	io.ReaderAt
} {
	if s.File != nil {
		return s.File
	}
	return bytes.NewReader(s.Content)
}

func (s *source) copyTo(ctx context.Context, st *staged) error {
	if s.File == nil {
		_, err := st.Write(s.Content)
		return err
	}
	if err := st.reserve(s.size()); err != nil {
		return err
	}
	return st.copyFrom(ctx, s.File)
}

// Close may be called twice.
func (s *source) Close() error {
	if s.File != nil {
		return s.File.Close()
	}
	return nil
}
