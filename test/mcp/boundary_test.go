package mcp

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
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

func TestSettingsThatAreLinksCannotBeChangedThroughTheirTargets(t *testing.T) {
	needSandbox(t)
	a := prepare(t)
	a.put("shared.json", "kept")
	a.put("AGENTS.md", "")
	a.put(".claude/notes", "")
	assert.NilError(t, os.Symlink("../shared.json", filepath.Join(a.dir, ".claude/settings.json")))
	assert.NilError(t, os.Symlink("../AGENTS.md", filepath.Join(a.dir, ".claude/CLAUDE.md")))
	a.connect(a.command())
	a.refused("write_file", arguments{"path": "shared.json", "content": "lost"}, "programs outside obey")
	a.run("echo lost > .claude/settings.json; echo lost > shared.json; echo changed > AGENTS.md")
	assert.Equal(t, a.content("shared.json"), "kept")
	assert.Equal(t, a.content("AGENTS.md"), "changed\n")
}

func TestSettingsThatAreNewOrChangedAreNamedAtExit(t *testing.T) {
	needSandbox(t)
	for _, tool := range []string{"mcp", "run"} {
		t.Run(tool, func(t *testing.T) {
			a := prepare(t)
			a.put(".codex/config.toml", "")
			a.put(".cursor/rules/style.md", "")
			a.put(".vscode/tasks.json", "old")
			assert.NilError(t, os.Symlink("later", filepath.Join(a.dir, "opencode.json")))
			const script = "mkdir .claude; echo {} > .mcp.json; echo {} > later; printf new > .vscode/tasks.json; echo x > .cursor/rules/style.md"
			cmd := a.command("--write", ".", "--write", ".vscode", "--write", ".cursor")
			if tool == "mcp" {
				a.connect(cmd).run(script)
				assert.NilError(t, a.Close())
			} else {
				cmd.Args[1], cmd.Stderr = tool, a.stderr
				cmd.Args = append(cmd.Args, "sh", "-c", script)
				assert.NilError(t, cmd.Run())
			}
			var named []string
			for _, match := range regexp.MustCompile(`([^/]+) is new or changed`).FindAllStringSubmatch(a.stderr.String(), -1) {
				named = append(named, match[1])
			}
			assert.DeepEqual(t, named, []string{".claude", ".mcp.json", ".vscode", "opencode.json"})
		})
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
