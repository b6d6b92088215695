//go:build unix

package mcp

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"a13n-envd/test/rig"
)

// tree starts a process in a session of its own, and saves its pid.
const tree = `perl -MPOSIX -e 'setsid; open F, ">pid"; print F "$$\n"; close F; sleep 600' & echo started; wait`

func (a *agent) treePid() (pid int) {
	rig.Eventually(a.t, "the pid", func() bool { return strings.HasSuffix(a.content("pid"), "\n") })
	pid, err := strconv.Atoi(strings.TrimSpace(a.content("pid")))
	assert.NilError(a.t, err)
	return pid
}

// background starts a command, and returns its handle once it has printed something.
func (a *agent) background(given arguments, awaited string) (handle string) {
	a.t.Helper()
	given["timeout_ms"] = 1
	text := a.call("run_command", given)
	handle = a.find(`handle (\w+)`, text)
	a.awaitOutput(handle, text, awaited)
	return handle
}

func (a *agent) awaitOutput(handle, sofar, awaited string) string {
	a.t.Helper()
	rig.Eventually(a.t, awaited, func() bool {
		if !strings.Contains(sofar, awaited) {
			sofar += a.call("write_stdin", arguments{"handle": handle, "timeout_ms": 50})
		}
		return strings.Contains(sofar, awaited)
	})
	return sofar
}

func awaitGone(t *testing.T, pid int) {
	rig.Eventually(t, "the end of the tree", func() bool { return syscall.Kill(pid, 0) != nil })
}

func TestACommandGivesItsOutputAndStatus(t *testing.T) {
	a := unconfined(t)
	assert.Equal(t, a.run("printf out; echo err >&2; exit 3"), "out\n[stderr]\nerr\n[Exit code 3]")
	assert.Equal(t, a.run(`printf 'caf\351\351'`), "caf\ufffd\ufffd\n[Exit code 0]")
	assert.Equal(t, a.run("kill -USR1 $$"), fmt.Sprintf("[Ended by signal %d]", int(syscall.SIGUSR1)))
	assert.Equal(t, a.run("echo long #"+strings.Repeat("x", 200_000)), "long\n[Exit code 0]")
	// The helper checks the size of the result.
	assert.Check(t, cmp.Contains(a.run(`yes "$(printf '\351')" | head -c 30000`), "bytes are left out"))
	for _, script := range []string{"sleep 600 &", "nohup sleep 600 >/dev/null 2>&1 & echo $!", "(sleep 600 &)", "sleep 600&\ntrue"} {
		assert.Check(t, cmp.Contains(a.run(script), "leave the & out"), script)
	}
	for _, script := range []string{"true && true 2>&1", "true & wait", `: 'a & b' "c & d" \& e`, ": <<END\na & b\nEND"} {
		assert.Equal(t, a.run(script), "[Exit code 0]", script)
	}
	a.put("sub/here", "")
	assert.Equal(t, a.call("run_command", arguments{"command": "ls", "cwd": "sub", "timeout_ms": 1 << 40}), "here\n[Exit code 0]")
	a.refused("run_command", arguments{"command": "ls", "cwd": "absent"}, "absent")
	a.refused("write_stdin", arguments{"handle": "1"}, "no command has the handle")
}

func TestAStepUpFromASymlinkNeverNamesTheWrongFile(t *testing.T) {
	a := unconfined(t)
	a.put("file", "outer")
	a.put("sub/deep/other", "")
	a.put("sub/file", "inner")
	assert.Equal(t, a.run("ln -s sub/deep link; cat link/../file"), "inner\n[Exit code 0]")
	a.refused("write_file", arguments{"path": "link/../file", "content": "lost"}, `".." after the symlink "`+a.dir+`/link"`)
	a.refused("read_file", arguments{"path": "sub/../link/./../file"}, `".." after the symlink "`+a.dir+`/link"`)
	a.refused("write_file", arguments{"path": "file/../new", "content": ""}, "which is not a folder")
	assert.Equal(t, a.call("read_file", arguments{"path": "sub/deep/../../file"}), "1\touter\n")
}

func TestTheShellIsBashWhereThereIsOne(t *testing.T) {
	a := prepare(t)
	rig.NeedProgram(t, "bash")
	assert.Equal(t, a.connect(a.command("--unconfined")).run("[[ a == a ]] && echo {1..3}"), "1 2 3\n[Exit code 0]")
	without := a.command("--unconfined")
	without.Env = append(without.Env, "PATH="+a.dir)
	assert.Equal(t, a.connect(without).run("echo $0"), "/bin/sh\n[Exit code 0]")
}

func TestLongOutputIsCutInTheMiddleAndCanBePaged(t *testing.T) {
	a := unconfined(t)
	var lines strings.Builder
	for i := range 9000 {
		fmt.Fprintln(&lines, i, "é")
	}
	note := regexp.MustCompile(`\[\d+ bytes [^\n]*from (\w+:\d+)\]\n?|\[That is all.*`)
	for _, content := range []string{lines.String(), strings.Repeat("日本語", 9000)} {
		a.put("log", content)
		text := a.run("cat log; echo warning >&2")
		head := note.Split(text, 2)[0]
		assert.Check(t, strings.HasSuffix(text, strings.TrimSpace(content[len(content)-900:])+"\n[stderr]\nwarning\n[Exit code 0]"))
		assert.Check(t, !strings.Contains(text, "\ufffd"))
		handle := a.find(`handle (\w+)`, text)
		for from := note.FindStringSubmatch(text)[1]; from != ""; from = note.FindStringSubmatch(text)[1] {
			text = a.call("write_stdin", arguments{"handle": handle, "from": from})
			head += note.ReplaceAllString(text, "")
		}
		if !strings.Contains(content, "\n") {
			head = strings.ReplaceAll(head, "\n", "")
		}
		assert.Assert(t, head == content)
		a.refused("write_stdin", arguments{"handle": handle, "from": "4000"}, "as in stdout:4000")
	}
}

func TestAServerOutlivesALogOfAnyLength(t *testing.T) {
	a := prepare(t)
	a.connect(a.command("--unconfined", "--config", a.put("../config.json", `{"limits": {"max_output_bytes_per_stream": 1000000}}`)))
	handle := a.background(arguments{"command": "echo first; yes 日本語 | head -c 9000000; echo last; cat"}, "last")
	assert.Check(t, cmp.Contains(a.call("write_stdin", arguments{"handle": handle, "from": "stdout:0"}), "first\n日本語\n"))
	for text := "from stdout:240006"; !strings.Contains(text, "bytes are gone"); {
		text = a.call("write_stdin", arguments{"handle": handle, "from": a.find(`from (stdout:\d+)`, text)})
	}
	assert.Equal(t, a.call("write_stdin", arguments{"handle": handle, "input": "alive\x04", "timeout_ms": 50_000}), "alive\n[Exit code 0]")

	for range 32 {
		a.run("seq 3000")
	}
	a.refused("write_stdin", arguments{"handle": handle}, "it ended long ago")
}

func TestOneCommandTooManyIsRefusedUntilAnotherEnds(t *testing.T) {
	a := prepare(t)
	a.connect(a.command("--unconfined", "--config", a.put("../config.json", `{"limits": {"max_processes": 1}}`)))
	handle := a.background(arguments{"command": "echo up; cat"}, "up")
	a.refused("run_command", arguments{"command": "true"}, "kill_command")
	a.call("kill_command", arguments{"handle": handle})
	assert.Equal(t, a.run("echo next"), "next\n[Exit code 0]")
}

func TestInputIsTypedInterruptedAndEnded(t *testing.T) {
	a := unconfined(t)
	handle := a.background(arguments{"command": "echo ready; sort"}, "ready")
	assert.Equal(t, a.call("write_stdin", arguments{"handle": handle, "input": "b\na\n\x04", "timeout_ms": 50_000}), "a\nb\n[Exit code 0]")
	assert.Equal(t, a.call("write_stdin", arguments{"handle": handle, "input": "late\n"}), "[The command's input is closed, so nothing was sent.]\n[Exit code 0]")

	handle = a.background(arguments{"command": "echo ready; exec sleep 600"}, "ready")
	assert.Equal(t, a.call("write_stdin", arguments{"handle": handle, "input": "\x03", "timeout_ms": 50_000}), "[Ended by the interrupt signal]")

	handle = a.background(arguments{"command": `test -t 0 && printf '\033[1mname?\033[0m ' && read name && echo "hello $name"`, "tty": true}, "name? ")
	assert.Equal(t, a.call("write_stdin", arguments{"handle": handle, "input": "you\n", "timeout_ms": 50_000}), "you\nhello you\n[Exit code 0]")
}

func TestATreeEndsByKillByCancellationAndWithTheInput(t *testing.T) {
	rig.NeedProgram(t, "perl")
	t.Run("kill", func(t *testing.T) {
		a := unconfined(t)
		handle := a.background(arguments{"command": tree}, "started")
		pid := a.treePid()
		assert.Equal(t, a.call("kill_command", arguments{"handle": handle}), "[Ended by the kill signal]")
		awaitGone(t, pid)
	})
	t.Run("cancellation", func(t *testing.T) {
		a := unconfined(t)
		handle := a.background(arguments{"command": "echo ready; cat"}, "ready")
		ctx, cancel := context.WithCancel(t.Context())
		go a.try(ctx, "write_stdin", arguments{"handle": handle, "timeout_ms": 50_000}) //nolint:errcheck // it is cancelled
		go a.try(ctx, "run_command", arguments{"command": tree, "timeout_ms": 50_000})  //nolint:errcheck // it is cancelled
		pid := a.treePid()
		cancel()
		awaitGone(t, pid)
		assert.Check(t, cmp.Contains(a.call("write_stdin", arguments{"handle": handle, "timeout_ms": 1}), "Still running"))
	})
	t.Run("the end of the input", func(t *testing.T) {
		a := unconfined(t)
		a.background(arguments{"command": tree}, "started")
		pid := a.treePid()
		assert.NilError(t, a.Close())
		awaitGone(t, pid)
	})
}
