package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// route is how an absolute path leads to its file.
type route struct {
	// links holds the targets of the links on the way, by their paths.
	links map[string]string
	// end has no links in it, and info describes it.
	end  string
	info fs.FileInfo
}

// tracer remembers what it has looked at, since most paths share their first folders.
type tracer map[string]fs.FileInfo

// trace is filepath.EvalSymlinks that also tells which links it passed, even if it then fails.
func (seen tracer) trace(path string) (t route, err error) {
	const root = string(filepath.Separator)
	t.end = root
	for rest, hops := path, 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, root)
		next := filepath.Join(t.end, name)
		if seen[next] == nil {
			if seen[next], err = os.Lstat(next); err != nil {
				return t, err
			}
		}
		if t.info = seen[next]; t.info.Mode()&fs.ModeSymlink == 0 {
			t.end = next
			continue
		}
		target, err := os.Readlink(next)
		if err != nil {
			return t, err
		}
		if hops++; hops > maxLinks {
			return t, errors.New("too many levels of links")
		}
		if t.links == nil {
			t.links = map[string]string{}
		}
		t.links[next] = target
		if filepath.IsAbs(target) {
			t.end = root
		}
		rest = target + root + rest
	}
	return t, nil
}

// names lists a folder, in no order. One that cannot be read is empty.
func names(dir string) []string {
	folder, err := os.Open(dir + string(filepath.Separator) + ".")
	if err != nil {
		return nil
	}
	defer folder.Close()
	all, _ := folder.Readdirnames(-1)
	return all
}
