package patch

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/fs"

	"a13n-envd/test/rig"
)

// randomEdit returns a text and a changed copy, from lines that resemble a diff's own syntax.
func randomEdit(random *rand.Rand) (before, after string) {
	texts := []string{"a", "b", "c", "", " ", "é", "-- a", "++ b", "@@ -1 +1 @@", noNewline, "diff x", "\uFEFFa"}
	line := func() string {
		return texts[random.IntN(len(texts))] + []string{"\n", "\n", "\r\n"}[random.IntN(3)]
	}
	for range random.IntN(40) {
		text := line()
		if random.IntN(8) > 0 {
			before += text
		}
		if random.IntN(8) > 0 {
			after += text
		}
	}
	end := func(text string) string {
		if random.IntN(3) == 0 {
			return strings.TrimSuffix(text, []string{"\n", "\r\n"}[random.IntN(2)])
		}
		return text
	}
	return end(before), end(after)
}

func TestAppliesWhatGitDiffWrites(t *testing.T) {
	rig.NeedProgram(t, "git")
	random := rand.New(rand.NewPCG(5, 6))
	root := fs.NewDir(t, "diff", fs.WithDir("old"), fs.WithDir("new")).Path()
	var edits [][2]string
	for len(edits) < 300 {
		before, after := randomEdit(random)
		if before == after {
			continue
		}
		name := fmt.Sprintf("%03d", len(edits))
		assert.NilError(t, os.WriteFile(filepath.Join(root, "old", name), []byte(before), 0o600))
		assert.NilError(t, os.WriteFile(filepath.Join(root, "new", name), []byte(after), 0o600))
		edits = append(edits, [2]string{before, after})
	}
	for context, bareEmptyLines := range map[string]string{"-U0": "false", "-U1": "true", "-U3": "false"} {
		cmd := exec.Command("git", "-c", "core.autocrlf=false", "-c", "diff.suppressBlankEmpty="+bareEmptyLines,
			"diff", "--no-index", "--no-color", "--no-ext-diff", context, "old", "new")
		cmd.Dir = root
		out, err := cmd.Output()
		var exit *exec.ExitError
		assert.Assert(t, errors.As(err, &exit) && exit.ExitCode() == 1, "git diff: %v", err)
		diffs := strings.Split(strings.ReplaceAll(string(out), "\ndiff ", "\n\x00diff "), "\x00")
		assert.Equal(t, len(diffs), len(edits))
		for i, edit := range edits {
			got, err := apply(diffs[i], iotest.HalfReader(strings.NewReader(edit[0])))
			assert.NilError(t, err, diffs[i])
			assert.Equal(t, got, edit[1], diffs[i])
		}
	}
}
