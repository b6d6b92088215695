package files

import (
	"context"
	"io"
	"strings"
	"unicode/utf8"

	"a13n-envd/eip"
	"a13n-envd/modules/files/edit"
)

// maxEditBytes bounds a file that is edited, since it is held in memory.
const maxEditBytes = 64 << 20

func (s *session) editText(ctx context.Context, p *eip.FileEditParams) (result eip.FileEditResult, err error) {
	switch {
	case p.Old == "":
		return result, eip.Invalid("old_string", eip.DetailInvalidValue, "must not be empty; to make a file, write it")
	case p.Old == p.New:
		return result, eip.Invalid("new_string", eip.DetailInvalidValue, "is the same as old_string, so nothing would change")
	case strings.Contains(p.New, "\x00"):
		return result, eip.Invalid("new_string", eip.DetailInvalidValue, "must not hold a NUL")
	}
	to, err := s.destination("path", p.Path, eip.WriteReplace, nil)
	if err != nil {
		return result, err
	}
	locked, unlock, err := s.lockTarget(ctx, &to, true)
	if err != nil {
		return result, err
	}
	defer unlock()
	content, basis, err := s.readForEdit(ctx, &locked)
	if err != nil {
		return result, err
	}
	if !isASCII(p.Old+p.New) && !utf8.ValidString(content) {
		return result, eip.Errorf(eip.Unsupported, "%s is not UTF-8, so only ASCII text can be replaced in it; convert it first", &to.Entry)
	}
	found, err := edit.Find(content, p.Old, p.ReplaceAll)
	if err != nil {
		return result, conflict("%s is unchanged: %v", &to.Entry, err)
	}
	result.Replacements, result.FirstLine = uint64(found.Count), uint64(found.FirstLine)
	result.Info, err = s.withStaged(ctx, to, func(st *staged) (eip.FileInfo, error) {
		// A result that is too large is refused before any of it is written.
		if err := to.checkSize(int64(found.Count) * int64(len(p.New)-len(p.Old))); err != nil {
			return eip.FileInfo{}, err
		}
		if err := found.Apply(st, p.New); err != nil {
			return eip.FileInfo{}, err
		}
		return st.publish(ctx, &basis)
	})
	return result, err
}

func (s *session) readForEdit(ctx context.Context, locked *target) (string, eip.FileInfo, error) {
	e := &locked.Entry
	original, err := s.openTarget(ctx, locked)
	if err != nil {
		return "", eip.FileInfo{}, err
	}
	defer original.Close()
	if original.size() > maxEditBytes {
		return "", eip.FileInfo{}, eip.Errorf(eip.QuotaExceeded, "%s has %d bytes, and an edit takes at most %d; use a command such as sed", e, original.size(), maxEditBytes)
	}
	// If the file grows meanwhile, publishing notices.
	var content strings.Builder
	content.Grow(int(original.size()))
	if _, err := io.Copy(&content, io.LimitReader(interruptible{ctx, original.reader()}, original.size())); err != nil {
		return "", eip.FileInfo{}, e.wireError(s.OS, err)
	}
	if strings.Contains(content.String(), "\x00") {
		return "", eip.FileInfo{}, eip.Errorf(eip.Unsupported, "%s holds a NUL, so it is binary or UTF-16, and cannot be edited as text", e)
	}
	return content.String(), original.Info, nil
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}
