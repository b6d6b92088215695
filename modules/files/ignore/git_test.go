package ignore

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/test/rig"
)

func randomRules(random *rand.Rand) string {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	text := pick("", "", "\uFEFF")
	for range 1 + random.IntN(6) {
		segments := make([]string, 1+random.IntN(3)*random.IntN(2))
		for i := range segments {
			for range 1 + random.IntN(3)*random.IntN(2) {
				segments[i] += pick("a", "b", "a", "b", ".c", "*", "*", "?", "é", "-", "]", "#", "!", " ", `\`, `\a`, "[",
					"[ab]", "[!a]", "[^b]", "[a-c]", "[b-a]", "[]-a]", "[a-]", "[a/]", `[\]]`, "[[:alpha:]]", "[[:punct:]-b]", "[[:a]", "[[:x:]]")
			}
			// Versions of Git disagree about a "**" that shares its segment.
			for strings.Contains(segments[i], "**") {
				segments[i] = strings.ReplaceAll(segments[i], "**", "*")
			}
			segments[i] = pick(segments[i], segments[i], segments[i], segments[i], "**", "***")
		}
		text += pick("", "", "!") + pick("", "", "/") + strings.Join(segments, pick("/", "/", "/", `\/`)) +
			pick("", "", "/", " ") + pick("\n", "\r\n")
	}
	return strings.TrimSuffix(text, pick("", "\n"))
}

func TestAgreesWithGit(t *testing.T) {
	rig.NeedProgram(t, "git")
	root := t.TempDir()
	git := func(input string, args ...string) string {
		cmd := exec.Command("git", append([]string{"-c", "core.ignoreCase=false", "-c", "core.excludesFile="}, args...)...)
		cmd.Dir, cmd.Stdin = root, strings.NewReader(input)
		cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") })
		out, err := cmd.Output()
		assert.NilError(t, err)
		return string(out)
	}
	git("", "init", "--template=")

	// Git takes a path that does not exist for a file, so only folders need to be made.
	random := rand.New(rand.NewPCG(3, 4))
	var entries []string
	hidden, rules := map[string]bool{}, map[string]string{}
	var walk func(chain *Chain, dir string, depth int)
	walk = func(chain *Chain, dir string, depth int) {
		assert.NilError(t, os.Mkdir(filepath.Join(root, dir), 0o700))
		if depth == 0 || random.IntN(4) == 0 {
			rules[dir] = randomRules(random)
			assert.NilError(t, os.WriteFile(filepath.Join(root, dir, ".gitignore"), []byte(rules[dir]), 0o600))
			chain = chain.With(dir, []byte(rules[dir]))
		}
		for i, name := range []string{"a", "b", "ab", "a.c", "b.c", ".c", "é", "aé", "-", "]", "#", "!a", "[", "a b"} {
			entry, isDir := dir+"/"+name, depth < 3 && i < 3 && random.IntN(2) == 0
			entries = append(entries, entry)
			hidden[entry] = hidden[dir] || chain.Ignored(entry, isDir)
			if isDir {
				walk(chain, entry, depth+1)
			}
		}
	}
	for i := range 300 {
		walk(nil, fmt.Sprint(i), 0)
	}

	hiddenByGit := map[string]bool{}
	for entry := range strings.SplitSeq(git(strings.Join(entries, "\x00"), "check-ignore", "--no-index", "--stdin", "-z"), "\x00") {
		hiddenByGit[entry] = true
	}
	assert.Assert(t, len(hiddenByGit) > len(entries)/10)
	for _, entry := range entries {
		if hidden[entry] != hiddenByGit[entry] {
			for dir, text := range rules {
				if strings.HasPrefix(entry, dir+"/") {
					t.Logf("%s/.gitignore: %q", dir, text)
				}
			}
			t.Fatalf("%q: git says ignored=%v", entry, hiddenByGit[entry])
		}
	}
}
