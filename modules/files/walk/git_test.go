package walk

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/platform/native"
	"a13n-envd/test/rig"
)

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	settings := strings.Fields("-c core.excludesFile= -c protocol.file.allow=always -c user.name=test -c user.email=test@localhost")
	cmd := exec.Command("git", append(settings, args...)...)
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") })
	cmd.Env = append(cmd.Env, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.CombinedOutput()
	assert.NilError(t, err, "git %v: %s", args, out)
	return string(out)
}

func plant(t *testing.T, dir string, files map[string]string) {
	for name, content := range files {
		assert.NilError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		assert.NilError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
}

// filesForGit lists what is tracked or not ignored, asking each nested repository about itself.
func filesForGit(t *testing.T, dir string) (files []string) {
	for name := range strings.SplitSeq(git(t, dir, "ls-files", "-z", "--cached", "--others", "--exclude-standard"), "\x00") {
		name = strings.TrimSuffix(name, "/")
		switch {
		case name == "":
		case holdsRepository(filepath.Join(dir, name)):
			for _, below := range filesForGit(t, filepath.Join(dir, name)) {
				files = append(files, name+"/"+below)
			}
		default:
			files = append(files, name)
		}
	}
	slices.Sort(files)
	return files
}

func filesWalked(t *testing.T, root string) (files []string) {
	w, err := Start(t.Context(), native.OS(), root, Options{Recursive: true, Hidden: true, GitIgnore: true, Kinds: fs.FileMode.IsRegular, Helpers: 2})
	assert.NilError(t, err)
	entries, err := drain(t.Context(), w)
	assert.NilError(t, err)
	for _, entry := range entries {
		files = append(files, entry.Path)
	}
	return files
}

func TestSeesWhatGitSees(t *testing.T) {
	rig.NeedProgram(t, "git")
	for _, format := range []struct{ object, index string }{{"sha1", "2"}, {"sha1", "4"}, {"sha256", "2"}} {
		t.Run(format.object+"-"+format.index, func(t *testing.T) {
			top := t.TempDir()
			create := func(name string, tracked map[string]string) string {
				dir := filepath.Join(top, name)
				plant(t, dir, tracked)
				git(t, dir, "init", "--template=", "--object-format="+format.object)
				git(t, dir, "add", "--force", ".")
				git(t, dir, "commit", "-m", "start")
				return dir
			}
			library := create("library", map[string]string{"package.json": "", ".gitignore": "*.tmp\n"})
			main := create("main", map[string]string{
				".gitignore": "*.json\nbuild/\nvendor/\n!kept.local\n", "forced.json": "", "src/a.go": "",
				"build/deep/" + strings.Repeat("long", 35): "", "build/tracked": "", "build/.gitignore": "!untracked\n",
			})
			git(t, main, "submodule", "add", library, "sub")
			git(t, main, "submodule", "add", "--force", library, "vendor/sub")
			git(t, main, "worktree", "add", "linked")
			create("main/clone", map[string]string{"tracked.json": ""})
			untracked := map[string]string{"new.json": "", "a.tmp": "", "a.local": "", "kept.local": "", "src/b.local": "", "src/own": "", "build/untracked": ""}
			for _, dir := range []string{".", "sub", "vendor/sub", "linked", "clone"} {
				plant(t, filepath.Join(main, dir), untracked)
			}
			plant(t, main, map[string]string{
				".git/info/exclude": "*.local\n", ".git/modules/sub/info/exclude": "/src/own\n", "clone/.git/info/exclude": "/a.*\n", "later.json": "",
			})
			// An intent to add has extended flags, which makes version 2 into 3.
			git(t, main, "add", "--force", "--intent-to-add", "later.json")
			if format.index == "4" {
				git(t, main, "update-index", "--index-version", "4")
			}

			for _, root := range []string{".", "src", "sub", "sub/src", "vendor/sub", "linked", "linked/src", "clone"} {
				assert.DeepEqual(t, filesWalked(t, filepath.Join(main, root)), filesForGit(t, filepath.Join(main, root)))
			}
			assert.Assert(t, slices.Contains(filesWalked(t, main), "vendor/sub/package.json"))
		})
	}
}

func TestADamagedRepositoryStillHasItsRules(t *testing.T) {
	for _, damage := range []map[string]string{
		{".git": "gitdir: nowhere\n"}, {".git": ""}, {".git/index": "DIRC\x00\x00\x00\x04\xFF\xFF\xFF\xFF" + strings.Repeat("\xFF", 99)},
	} {
		root := t.TempDir()
		plant(t, root, damage)
		plant(t, root, map[string]string{".gitignore": "a\n", "a": "", "b": ""})
		assert.DeepEqual(t, filesWalked(t, root), []string{".gitignore", "b"})
	}
}
