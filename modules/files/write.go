package files

import (
	"context"
	"strings"

	"a13n-envd/eip"
)

func (s *session) writeText(ctx context.Context, p *eip.FileWriteTextParams) (result eip.FileWriteTextResult, err error) {
	to, err := s.destination("path", p.Path, p.Mode, p.Executable)
	if err != nil {
		return result, err
	}
	if strings.Contains(p.Text, "\x00") {
		return result, eip.Errorf(eip.Unsupported, "the text holds a NUL, and UTF-8 text without one is expected; use a writer for binary content").At("text", "")
	}
	result.BytesWritten = uint64(len(p.Text))
	unlock, err := s.lock(ctx, to.Entry)
	if err != nil {
		return result, err
	}
	defer unlock()
	if p.Mode == eip.WriteAppend {
		result.Info, err = appendText.Call(ctx, s.Executor, &appendParams{to, p.Text})
		return result, err
	}
	result.Info, err = s.withStaged(ctx, to, func(st *staged) (eip.FileInfo, error) {
		if _, err := st.Write([]byte(p.Text)); err != nil {
			return eip.FileInfo{}, err
		}
		return st.publish(ctx, nil)
	})
	return result, err
}

func (s *session) copy(ctx context.Context, p *eip.FileRelocateParams) (result eip.FileCopyResult, err error) {
	from, err := newEntry(s.OS, "source", p.Source)
	if err != nil {
		return result, err
	}
	mode := eip.WriteCreate
	if p.Replace {
		mode = eip.WriteUpsert
	}
	to, err := s.destination("destination", p.Destination, mode, nil)
	if err != nil {
		return result, err
	}
	// The source is locked while it is read, or the copy could catch a rewrite in place halfway. The two
	// locks are never held together, so that a dead mount on one side does not block the other file.
	unlock, err := s.lockAll(ctx, ctx, &lookQuery{Entries: []entry{from}, Follow: true})
	if err != nil {
		return result, err
	}
	defer unlock()
	stop := context.AfterFunc(ctx, unlock)
	defer stop()
	original, err := openSource.Call(ctx, s.Executor, &from)
	if err != nil {
		return result, err
	}
	defer original.Close()
	to.NewPerm = &original.Perm
	var basis *eip.FileInfo
	if from.Native == to.Entry.Native {
		// A copy onto itself must not undo a change that comes between the two locks.
		basis = &original.Info
	}
	if _, err := s.look(ctx, s.changeOf(to.Entry)); err != nil {
		return result, err
	}
	result.Destination, err = s.withStaged(ctx, to, func(st *staged) (eip.FileInfo, error) {
		if err := original.copyTo(ctx, st); err != nil {
			return eip.FileInfo{}, err
		}
		original.Close()
		unlock()
		result.BytesCopied = uint64(st.size)
		unlockDestination, err := s.lock(ctx, to.Entry)
		if err != nil {
			return eip.FileInfo{}, err
		}
		defer unlockDestination()
		return st.publish(ctx, basis)
	})
	return result, err
}
