package files

import (
	"context"
	"io"
	"path/filepath"
	"unicode/utf8"

	"a13n-envd/eip"
	"a13n-envd/internal/confine"
	"a13n-envd/platform"
)

// target is a locked file, whose new content is to be made from its old.
type target struct {
	Entry  entry
	Looked looked
	// Info is nil unless the file is short, and has been read into Content.
	Info    *eip.FileInfo
	Content confine.Content `eip:"-"`
}

// lockTarget locks a destination. With follow, that becomes the file that it leads to, so that a link stays a link.
func (s *session) lockTarget(ctx context.Context, to *destination, follow bool) (found target, unlock func(), err error) {
	query := &targetQuery{Entry: to.Entry, Follow: follow, Guarded: s.guarded != nil}
	unlock, err = s.locks.lockCurrent(ctx, ctx, func() (_ []lockKey, err error) {
		if found, err = prepare(ctx, s, findTarget, query); err != nil {
			return nil, err
		}
		to.Entry = found.Entry
		return found.Looked.Keys, s.checkGuarded(s.changeOf(to.Entry), &found.Looked)
	})
	return found, unlock, err
}

func (s *session) openTarget(ctx context.Context, t *target) (source, error) {
	if t.Info == nil {
		return openSource.Call(ctx, s.Executor, &t.Entry)
	}
	return source{Info: *t.Info, Content: t.Content}, nil
}

type targetQuery struct {
	Entry           entry
	Follow, Guarded bool
}

var findTarget = confine.NewFunc("files.target", func(_ context.Context, in *confine.Local, q *targetQuery) (found target, err error) {
	if found.Entry = q.Entry; q.Follow {
		if found.Entry.Native, err = found.Entry.followLinks(in.OS); err != nil {
			return found, err
		}
	}
	found.Looked = (&lookQuery{Entries: []entry{found.Entry}, Guarded: q.Guarded}).look(in.OS)
	found.readIfShort(in.OS)
	return found, nil
})

// readIfShort leaves any failure for openTarget to meet again.
func (t *target) readIfShort(system platform.OS) {
	opened, err := t.Entry.open(system)
	if err != nil {
		return
	}
	defer opened.Close()
	if opened.size() > maxShortBytes {
		return
	}
	content := make([]byte, opened.size())
	if _, err := io.ReadFull(opened.reader(), content); err == nil {
		t.Info, t.Content = &opened.Info, content
	}
}

func (e *entry) followLinks(system platform.OS) (native string, _ error) {
	if info, err := statOf(e.Native, false); err != nil || eip.KindOf(info.Mode()) != eip.KindSymlink {
		return e.Native, e.wireError(system, err)
	}
	// Stat reports a loop of links as the system does, which EvalSymlinks does not.
	if _, err := statOf(e.Native, true); err != nil {
		return "", e.wireError(system, err)
	}
	resolved, err := filepath.EvalSymlinks(e.Native)
	if !utf8.ValidString(resolved) {
		// A worker sends it as JSON, where the bad bytes would be replaced and so name another file.
		return "", eip.Errorf(eip.Unsupported, "%s is a symlink to a path that is not UTF-8", e).At(e.Field, "")
	}
	return resolved, err
}
