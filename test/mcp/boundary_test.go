package mcp

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"a13n-envd/test/rig"
)

func failsWith(t *testing.T, cmd *exec.Cmd, want string) {
	t.Helper()
	output, err := cmd.CombinedOutput()
	assert.Check(t, err != nil, "%s", output)
	assert.Check(t, cmp.Regexp(want, string(output)))
}

func (a *agent) putRepository() {
	a.put(".git/HEAD", "ref: refs/heads/main\n")
	a.put(".git/config", "")
	for _, folder := range []string{"hooks", "objects", "refs"} {
		a.put(".git/"+folder+"/empty", "")
	}
}

func TestWithNoFlagsOnlyTheFolderCanBeChanged(t *testing.T) {
	needSandbox(t)
	a := prepare(t)
	secret := a.put("../other/secret", "hunter2")
	a.putRepository()
	a.connect(a.command())
	assert.Check(t, cmp.Contains(a.InitializeResult().Instructions, "can change only "+a.dir+". There is no network."))
	assert.Equal(t, a.run("echo made > file"), "[Exit code 0]")
	assert.Equal(t, a.content("file"), "made\n")
	assert.Equal(t, a.run("cat ../other/secret 2>/dev/null"), "[Exit code 1]")
	a.refused("read_file", arguments{"path": secret}, "would add --read "+secret)
	a.refused("run_command", arguments{"command": "ls", "cwd": "../other"}, "would add --read "+filepath.Dir(secret))
	a.refused("edit_file", arguments{"path": secret, "old_string": "2", "new_string": "3"}, "would add --write "+filepath.Dir(secret))
	if runtime.GOOS == "linux" {
		assert.Check(t, cmp.Contains(a.call("write_file", arguments{"path": "/tmp/scratch", "content": ""}), "the sandbox's own"))
		a.refused("write_file", arguments{"path": ".git/hooks/pre-commit", "content": ""}, "The sandbox protects that path")
	}

	assert.NilError(t, a.Close())
	log := a.command()
	log.Args[1] = "log"
	story, err := log.CombinedOutput()
	assert.NilError(t, err)
	assert.Check(t, cmp.Contains(string(story), "echo made > file"))
}

func TestTheProjectIsFoundByTheLinkThatTheServerWasStartedIn(t *testing.T) {
	needSandbox(t)
	a := prepare(t)
	a.put("file", "here")
	link := filepath.Join(a.home, "link")
	assert.NilError(t, os.Symlink(a.dir, link))
	cmd := a.command()
	cmd.Dir, cmd.Env = link, append(cmd.Env, "PWD="+link)
	a.connect(cmd)
	assert.Equal(t, a.call("read_file", arguments{"path": link + "/file"}), "1\there\n")
	a.refused("write_file", arguments{"path": link + "/.mcp.json", "content": ""}, "programs outside obey")
	a.refused("read_file", arguments{"path": a.home + "/hidden/../file"}, "outside the sandbox's grants")
}

func TestFlagsAddToTheDefaultsAndAFolderCanBeReadOnly(t *testing.T) {
	needSandbox(t)
	a := prepare(t)
	a.put("../other/file", "")
	a.put("file", "kept")
	a.connect(a.command("--write", "../other"))
	assert.Equal(t, a.run("touch new ../other/new"), "[Exit code 0]")

	a.connect(a.command("--read", ".", "--egress-mode", "inherit"))
	assert.Check(t, cmp.Contains(a.InitializeResult().Instructions, "none of the user's files, and can read "+a.dir+". The network is open."))
	a.refused("write_file", arguments{"path": "file", "content": "lost"}, "would add --write "+a.dir)
	if runtime.GOOS == "linux" {
		assert.Check(t, cmp.Contains(a.run("touch file"), "would add --write DIR"))
	}
	assert.Equal(t, a.content("file"), "kept")

	// A configuration's grants are the whole list.
	a.connect(a.command("--config", a.put("../config.json", `{"sandbox": {"mode": "restricted", "grants": [{"path": "`+a.home+`/other", "access": "read_write"}]}}`)))
	assert.Check(t, cmp.Contains(a.InitializeResult().Instructions, "can change only "+a.home+"/other. There is no network."))
}

func TestTheHomeAndTheRootAreNotGrantedUnasked(t *testing.T) {
	needSandbox(t)
	a := prepare(t)
	for _, dir := range []string{a.home, filepath.Dir(a.home), "/"} {
		failsWith(t, a.command("--cwd", dir), "name the project with --write DIR")
		inside := a.command("--write", a.dir)
		inside.Dir = dir
		assert.Check(t, cmp.Contains(a.connect(inside).InitializeResult().Instructions, "can change only "+a.dir+". "))
		assert.Equal(t, a.run("pwd"), a.dir+"\n[Exit code 0]")
	}
}

func TestATildeThatNoShellExpandedIsTheHome(t *testing.T) {
	needSandbox(t)
	a := prepare(t)
	a.put("../other/file", "shown")
	a.put("../other/secret", "hunter2")
	a.connect(a.command("--cwd", "~/project", "--read=~/other", "--hide", "~/other/secret"))
	assert.Equal(t, a.run("pwd; cat ../other/* 2>/dev/null"), a.dir+"\nshown\n[Exit code 1]")
}

func TestTheSettingsThatStartTheServerCannotBeChanged(t *testing.T) {
	needSandbox(t)
	a := prepare(t)
	a.put(".codex/config.toml", "kept")
	a.put(".vscode/settings.json", "")
	a.put(".mcp.json", "kept")
	a.put(".claude/settings.json", "")
	a.put("../other/secret", "hunter2")
	assert.NilError(t, os.Symlink("../other", filepath.Join(a.dir, ".gemini")))
	a.connect(a.command("--write", ".vscode", "--hide", ".claude"))
	a.refused("edit_file", arguments{"path": ".mcp.json", "old_string": "kept", "new_string": "lost"}, "would add --write "+a.dir+"/.mcp.json")
	a.refused("write_file", arguments{"path": ".codex/config.toml", "content": "lost"}, "would add --write "+a.dir+"/.codex")
	assert.Equal(t, a.run("(mv .codex moved || mv .mcp.json moved || cat .gemini/secret) 2>/dev/null"), "[Exit code 1]")
	a.call("write_file", arguments{"path": ".vscode/settings.json", "content": "{}"})
}

func TestNoToolMakesAFileThatIsObeyedOutside(t *testing.T) {
	needSandbox(t)
	a := prepare(t)
	a.putRepository()
	a.put(".git/config", "[include]\npath = ../local/git.conf\n")
	a.put(".mcp.json", "")
	a.put("shared/settings.json", "kept")
	assert.NilError(t, os.Symlink("shared", filepath.Join(a.dir, ".gemini")))
	assert.NilError(t, os.Symlink(".git", filepath.Join(a.dir, "link")))
	a.connect(a.command())
	for _, path := range []string{".git/commondir", "link/commondir", ".git/config.worktree", "local/git.conf", "opencode.json", ".claude/settings.json", "shared/new"} {
		a.refused("write_file", arguments{"path": path, "content": "x"}, "programs outside obey")
		assert.Check(t, cmp.Equal(a.content(path), ""))
	}
	a.run("echo lost > .gemini/settings.json || (rm .gemini; mkdir .gemini; echo lost > .gemini/settings.json)")
	assert.Equal(t, a.content(".gemini/settings.json"), "kept")
	a.call("write_file", arguments{"path": ".claude-notes/commondir", "content": ""})

	// A rename from outside undoes a read-only mount.
	for _, path := range []string{".git/config", ".mcp.json"} {
		assert.NilError(t, os.Rename(a.put("next", "# saved"), filepath.Join(a.dir, path)))
		a.refused("edit_file", arguments{"path": path, "old_string": "saved", "new_string": "lost"}, "programs outside obey")
	}

	a.run("echo ../elsewhere > .git/commondir")
	rig.Eventually(t, "the pointer is set aside while the server runs", func() bool { return a.content(".git/commondir") == "" })
	aside, _ := filepath.Glob(filepath.Join(a.dir, ".git/commondir.aside-*"))
	assert.Equal(t, len(aside), 1)
}

func TestSettingsThatACommandHasMadeAreNamedAtExit(t *testing.T) {
	needSandbox(t)
	a := prepare(t)
	a.put(".codex/config.toml", "")
	a.connect(a.command())
	a.run("mkdir .claude; echo {} > .mcp.json; ln -s later opencode.json")
	assert.NilError(t, a.Close())
	for name, named := range map[string]bool{".claude": true, ".mcp.json": true, "opencode.json": true, ".codex": false, ".gemini": false} {
		assert.Check(t, cmp.Equal(strings.Contains(a.stderr.String(), filepath.Join(a.dir, name)+" is new"), named), "%s in %s", name, a.stderr)
	}
}

func TestOnlyTheFlagLiftsTheSandbox(t *testing.T) {
	a := prepare(t)
	failsWith(t, a.command("--unconfined", "--write", "."), "--unconfined contradicts sandbox.mode")
	failsWith(t, a.command("--unconfined", "--url", "http://127.0.0.1:1"), "--unconfined cannot be used with --url")
	failsWith(t, a.command("--config", a.put("../config.json", `{"sandbox": {"mode": "disabled"}}`)), "--unconfined")
	if runtime.GOOS == "windows" {
		failsWith(t, a.command(), "there is no sandbox on windows")
	}
}
