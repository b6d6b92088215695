package files

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"a13n-envd/eip"
	"a13n-envd/internal/confine"
	"a13n-envd/platform"
)

func (s *session) mkdir(ctx context.Context, p *eip.FileMkdirParams) (eip.FileMkdirResult, error) {
	e, err := newEntry(s.OS, "path", p.Path)
	if err == nil && s.guarded != nil {
		_, err = s.look(ctx, s.changeOf(e))
	}
	if err != nil {
		return eip.FileMkdirResult{}, err
	}
	made, err := makeFolder.Call(ctx, s.Executor, p)
	return eip.FileMkdirResult{Info: made.Info, CreatedDirectories: made.Count}, err
}

type madeFolder struct {
	Info  eip.FileInfo
	Count uint64
}

var makeFolder = confine.NewFunc("files.mkdir", func(_ context.Context, in *confine.Local, p *eip.FileMkdirParams) (made madeFolder, _ error) {
	e, err := newEntry(in.OS, "path", p.Path)
	if err != nil {
		return made, err
	}
	failure := made.mkdir(in.OS, e.Native, p.Parents)
	// If something is there already, that decides the answer: mkdir may have said EACCES or EROFS for it.
	info, err := os.Stat(e.Native)
	switch isFolder := err == nil && info.IsDir(); {
	case isFolder && (failure == nil || p.ExistOK):
		made.Info = describe(p.Path, info)
		return made, nil
	case isFolder:
		return made, conflict("the directory %s exists already", &e)
	case in.OS.Cause(failure) == platform.CauseExists:
		return made, conflict("%s exists already, and is not a directory", &e)
	}
	return made, e.stoppedAfter(in.OS, made.Count, cmp.Or(failure, err))
})

func (m *madeFolder) mkdir(system platform.OS, path string, parents bool) error {
	err := os.Mkdir(path, os.ModePerm)
	if parent := filepath.Dir(path); parents && parent != path && system.Cause(err) == platform.CauseNotFound {
		// Another call may make the same parent first.
		if err := m.mkdir(system, parent, true); err != nil && system.Cause(err) != platform.CauseExists {
			return err
		}
		err = os.Mkdir(path, os.ModePerm)
	}
	if err == nil {
		m.Count++
	}
	return err
}
