package filetree

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/platform/native"
	"a13n-envd/test/rig"
)

// FuzzBatch writes files with any names, from lines of "name=content". Each that did not fail is read back as it was sent.
func FuzzBatch(f *testing.F) {
	rig.NeedUnix(f)
	f.Add("a=1\nsub/b=22\nsub=3\nmissing/c=4444\nempty=\n.=5\nd=666")
	f.Fuzz(func(t *testing.T, lines string) {
		dir := t.TempDir()
		assert.NilError(t, os.Mkdir(filepath.Join(dir, "sub"), 0o700))
		var entries []eip.TreeEntry
		var content []byte
		var names []string
		sent := map[string]string{}
		for line := range strings.Lines(lines) {
			name, text, _ := strings.Cut(line, "=")
			// Some file systems take other spellings for the same name.
			isTaken := slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
			if eip.ValidTreePath(name) && !isTaken && len(names) < 8 {
				entries = append(entries, eip.TreeEntry{Path: name, Kind: eip.KindFile, Size: uint64(len(text))})
				names, content, sent[name] = append(names, name), append(content, text...), text
			}
		}
		tree, err := Open(native.OS(), eip.Tree{Root: rig.Path(dir)})
		assert.NilError(t, err)
		defer tree.Close()
		failures, err := tree.Write(t.Context(), entries, content)
		assert.NilError(t, err)
		for _, failure := range failures {
			delete(sent, failure.Path)
		}

		read, content, err := tree.Read(t.Context(), names, nil)
		assert.NilError(t, err)
		back := map[string]string{}
		for _, file := range read.Files {
			back[file.Path], content = string(content[:file.Size]), content[file.Size:]
		}
		assert.DeepEqual(t, back, sent)
		assert.Equal(t, len(content), 0)
		left, _ := filepath.Glob(filepath.Join(dir, "*"))
		below, _ := filepath.Glob(filepath.Join(dir, "sub", "*"))
		assert.Equal(t, len(left)+len(below), 1+len(sent))
	})
}
