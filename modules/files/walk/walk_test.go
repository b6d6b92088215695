package walk

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"gotest.tools/v3/assert"

	"a13n-envd/modules/files/glob"
	"a13n-envd/modules/files/ignore"
	"a13n-envd/platform"
	"a13n-envd/platform/native"
)

// plain hides a system's own kind of tree.
type plain struct{ platform.Files }

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// plantRandomTree returns the folders. What a system cannot make, such as a link, is simply absent.
func plantRandomTree(t *testing.T, r *rand.Rand) []string {
	folders := []string{t.TempDir()}
	assert.NilError(t, os.Mkdir(filepath.Join(folders[0], gitName), 0o755))
	for range 120 {
		dir := pick(r, folders...)
		name := filepath.Join(dir, pick(r, "a", "a-b", "a.go", "a0", "B", "c.txt", ".h", "é", "x y", "src", "bad\xFF"))
		if _, err := os.Lstat(name); err == nil {
			continue
		}
		switch r.IntN(9) {
		case 0, 1:
			if os.Mkdir(name, 0o755) == nil && utf8.ValidString(name) {
				folders = append(folders, name)
			}
		case 2:
			_ = os.Symlink(pick(r, folders[0], "missing"), name)
		case 3:
			rules := pick(r, "*.go", "a/", "/B", "src/a*", "**/a0") + "\n" + pick(r, "!a.go", "c.*", "!src", "a/**")
			assert.NilError(t, os.WriteFile(filepath.Join(dir, rulesName), []byte(rules), 0o644))
		default:
			_ = os.WriteFile(name, nil, 0o644)
		}
	}
	return folders
}

// model gathers the whole tree and then sorts it. Its rules know absolute paths.
func model(t *testing.T, top, root string, o Options) (entries []Entry, omitted uint64) {
	with := func(rules *ignore.Chain, dir string) *ignore.Chain {
		content, _ := os.ReadFile(filepath.Join(dir, rulesName))
		return rules.With(filepath.ToSlash(dir), content)
	}
	var rulesOf func(dir string) *ignore.Chain
	rulesOf = func(dir string) *ignore.Chain {
		if dir == top {
			return with(nil, dir)
		}
		return with(rulesOf(filepath.Dir(dir)), dir)
	}
	var visit func(relative string, rules *ignore.Chain)
	visit = func(relative string, rules *ignore.Chain) {
		dir := filepath.Join(root, relative)
		children, err := os.ReadDir(dir)
		assert.NilError(t, err)
		for _, c := range children {
			entry := Entry{path.Join(relative, c.Name()), c.Type()}
			switch {
			case !utf8.ValidString(c.Name()):
				omitted++
			case !o.Hidden && c.Name()[0] == '.':
			case o.GitIgnore && (c.Name() == gitName || rules.Ignored(filepath.ToSlash(filepath.Join(dir, c.Name())), c.IsDir())):
			default:
				if o.Pattern.Match(entry.Path) && (o.Kinds == nil || o.Kinds(entry.Kind)) {
					entries = append(entries, entry)
				}
				if o.Recursive && c.IsDir() && o.Pattern.CanMatchBelow(entry.Path) {
					visit(entry.Path, with(rules, filepath.Join(dir, c.Name())))
				}
			}
		}
	}
	visit("", rulesOf(root))
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	return entries, omitted
}

func drain(ctx context.Context, w *Walker) (entries []Entry, err error) {
	defer w.Close()
	for {
		entry, err := w.Next(ctx)
		if errors.Is(err, io.EOF) {
			return entries, nil
		}
		if err != nil {
			return entries, err
		}
		entries = append(entries, entry)
	}
}

func TestAgreesWithANaiveWalk(t *testing.T) {
	r, system, seen := rand.New(rand.NewPCG(6, 7)), native.OS(), 0
	for range 10 {
		folders := plantRandomTree(t, r)
		for range 20 {
			pattern, err := glob.Compile(pick(r, "*", "*", "*.go", "a/**", "{a,B}*", "/a*", "**/src/*"))
			assert.NilError(t, err)
			root, options := pick(r, folders[0], pick(r, folders...)), Options{
				Recursive: r.IntN(5) > 0, Hidden: r.IntN(2) == 0, GitIgnore: r.IntN(2) == 0,
				Pattern: pattern, Kinds: pick(r, nil, nil, fs.FileMode.IsRegular), Helpers: pick(r, 0, 1, 3), Expected: pick[uint64](r, 0, 0, 2),
			}
			w, err := start(t.Context(), pick[platform.Files](r, system, plain{system}), root, &reader{Options: options, minPart: pick(r, 1, 3, minPart)})
			assert.NilError(t, err)
			got, err := drain(t.Context(), w)
			assert.NilError(t, err)
			want, omitted := model(t, folders[0], root, options)
			assert.DeepEqual(t, got, want)
			assert.Equal(t, w.Omitted(), omitted)
			seen += len(want)
		}
	}
	assert.Assert(t, seen > 500, "only %d entries were compared", seen)
}

// failing cannot open the folder "b".
type failing struct {
	platform.Files
	err error
}

func (f failing) Open(path string, flag int, follow bool) (*os.File, error) {
	if filepath.Base(path) == "b" {
		return nil, &fs.PathError{Op: "open", Path: path, Err: f.err}
	}
	return f.Files.Open(path, flag, follow)
}

func TestOnlyTheFoldersOwnFailureIsPassedOver(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"a/x", "b/x", "c/x"} {
		assert.NilError(t, os.MkdirAll(filepath.Join(root, name), 0o755))
	}
	for cause, passedOver := range map[error]bool{fs.ErrPermission: true, fs.ErrNotExist: true, syscall.EIO: true, syscall.EMFILE: false} {
		w, err := Start(t.Context(), failing{native.OS(), cause}, root, Options{Recursive: true, Helpers: 1})
		assert.NilError(t, err)
		entries, err := drain(t.Context(), w)
		if passedOver {
			assert.NilError(t, err)
			assert.DeepEqual(t, entries, []Entry{{"a", fs.ModeDir}, {"a/x", fs.ModeDir}, {"b", fs.ModeDir}, {"c", fs.ModeDir}, {"c/x", fs.ModeDir}})
			assert.Equal(t, w.Omitted() == 1, !errors.Is(cause, fs.ErrNotExist), cause)
		} else {
			assert.ErrorIs(t, err, cause)
		}
	}
}

// synced keeps one file in the cloud.
type synced struct {
	platform.Files
	offline string
}

func (s synced) Offline(root, path string) bool { return filepath.Join(root, path) == s.offline }

func TestAFileInTheCloudCountsAsUnreadable(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"here", "away"} {
		assert.NilError(t, os.WriteFile(filepath.Join(root, name), nil, 0o644))
	}
	walker, err := Start(t.Context(), synced{native.OS(), filepath.Join(root, "away")}, root, Options{})
	assert.NilError(t, err)
	defer walker.Close()
	_, _, err = walker.OpenFile("away")
	assert.Assert(t, errors.Is(err, errOffline) && Unreadable(err))
	file, _, err := walker.OpenFile("here")
	assert.NilError(t, err)
	assert.NilError(t, file.Close())
}
