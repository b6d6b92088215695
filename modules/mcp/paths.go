package mcp

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
)

// resolve takes a path as a model writes it: relative to the working directory, or absolute in the
// device's own spelling or the protocol's.
func (s *server) resolve(ctx context.Context, written string) (eip.Path, error) {
	if s.onWindows() {
		written = fromWindows(written)
	}
	switch {
	case written == "~" || strings.HasPrefix(written, "~/"):
		return "", errors.New("~ is not expanded in paths; give a relative or an absolute one")
	case !path.IsAbs(written):
		written = string(s.Session.Path(written))
	}
	return s.Session.Resolve(written), s.checkParentSteps(ctx, written)
}

// checkParentSteps refuses a .. that follows a symlink. The protocol takes only clean paths, and cleaning that one
// would name another file than a command finds there. Windows cleans a path first, too.
func (s *server) checkParentSteps(ctx context.Context, absolute string) error {
	reached := "/"
	for name := range strings.SplitSeq(absolute, "/") {
		if name == ".." && !s.onWindows() {
			// What cannot be examined is left for the call itself to report.
			entry, err := client.Call(ctx, s.Session, eip.FileStat, eip.FileStatParams{Path: eip.Path(reached), FollowSymlinks: false})
			if err == nil && entry.Info.Kind == eip.KindSymlink {
				return fmt.Errorf("%s is a symlink, so the .. after it leads elsewhere than it seems to; give the path that realpath prints", s.shown(eip.Path(reached)))
			}
		}
		reached = path.Join(reached, name)
	}
	return nil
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
