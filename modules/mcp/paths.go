package mcp

import (
	"context"
	"errors"
	"path"
	"strings"

	"a13n-envd/eip"
)

// resolve takes a path as a model writes it: relative to the working directory, or absolute in the
// device's own spelling or the protocol's.
func (s *server) resolve(ctx context.Context, written string) (eip.Path, error) {
	if s.onWindows() {
		written = fromWindows(written)
	}
	if written == "~" || strings.HasPrefix(written, "~/") {
		return "", errors.New("~ is not expanded in paths; give a relative or an absolute one")
	}
	path, err := s.Session.ResolveChecked(ctx, written)
	return path, s.readFailure(err, s.Session.Resolve(written))
}

func (s *server) onWindows() bool { return s.Device.Descriptor.PathStyle == eip.PathsWindows }

// fromWindows turns C:\a into /C:/a, and \\server\share into /UNC/server/share.
func fromWindows(written string) string {
	written = strings.ReplaceAll(written, `\`, "/")
	if share, ok := strings.CutPrefix(written, "//"); ok {
		return "/UNC/" + share
	}
	if len(written) >= 3 && written[1:3] == ":/" {
		return "/" + written
	}
	return written
}

// shown is a path as the model may pass it back: relative, if it lies in the working directory.
func (s *server) shown(full eip.Path) string {
	relative, inside := full.Below(s.Session.Descriptor.WorkingDirectory)
	switch {
	case !inside || relative == "":
		return string(full)
	case strings.HasPrefix(relative, "~"):
		return "./" + relative
	}
	return relative
}

func parent(full eip.Path) eip.Path { return eip.Path(path.Dir(string(full))) }
