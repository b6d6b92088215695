//go:build unix

package test

import (
	"os"
	"os/exec"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/test/rig"
)

func TestEachKindOfGitDiffGivesGitsResultOrARefusal(t *testing.T) {
	rig.NeedProgram(t, "git")
	t.Parallel()
	d := newDesk(t, rig.Stdio())
	for _, c := range []struct{ name, before, change, refusal string }{
		{"new", "", "echo a > f", ""},
		{"new and empty", "", ": > f", ""},
		{"new script", "", "echo a > f; chmod +x f", ""},
		{"mode alone", "echo a > f", "chmod +x f", ""},
		{"mode and text", "echo a > f; chmod +x f", "echo b > f; chmod -x f", ""},
		{"emptied", "echo a > f", ": > f", ""},
		{"rewritten", "seq 20000 > f", "seq 30000 50000 > f", ""},
		{"deleted", "echo a > f", "rm f", "file.remove"},
		{"renamed", "seq 99 > f", "mv f g; echo a >> g", "file.move"},
		{"binary", "echo a > f", `printf '\0' > f`, "binary"},
		{"symlink", "echo a > a; ln -s a f", "ln -sf b f", "symlinks"},
	} {
		t.Run(c.name, func(t *testing.T) {
			repository := d.native(c.name)
			assert.NilError(t, os.Mkdir(repository, 0o755))
			script := exec.Command("sh", "-ec", "git init -q; "+c.before+"\ngit add .; tree=$(git write-tree); mkdir .git/patched; git checkout-index -a --prefix=.git/patched/\n"+
				c.change+"; git add .; git diff -B -M --cached $tree")
			script.Dir, script.Env = repository, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
			diff, err := script.Output()
			assert.NilError(t, err)

			want, got := c.name+"/f", c.name+"/.git/patched/f"
			params := eip.FilePatchTextParams{Path: d.Path(got), Patch: string(diff)}
			if c.refusal != "" {
				assert.ErrorContains(t, rig.Refused(t, d.Session, eip.FilePatchText, params, eip.Unsupported), c.refusal)
				return
			}
			rig.Must(t, d.Session, eip.FilePatchText, params)
			assert.Assert(t, d.content(got) == d.content(want))
			assert.Equal(t, d.mode(got), d.mode(want))
		})
	}
}
