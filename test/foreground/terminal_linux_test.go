package foreground

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
	"gotest.tools/v3/assert"

	"a13n-envd/test/rig"
)

// typed takes steps in an interactive shell, and returns the file "out". A step that starts with "?" waits for
// a file of that name, one with "!" for text on the screen, and any other is typed.
func typed(t *testing.T, run string, steps ...string) string {
	cmd := shell(t, run, "--noediting", "-ib")
	master, err := pty.Start(cmd)
	rig.Need(t, "pty", err == nil)
	defer master.Close()
	screen := new(rig.Log)
	go io.Copy(screen, master) //nolint:errcheck // it ends with the terminal
	defer func() {
		if t.Failed() {
			t.Logf("the screen:\n%s", screen)
		}
	}()
	for _, step := range append(steps, "echo >end; exit\n", "?end") {
		switch step[0] {
		case '?':
			rig.Eventually(t, step, func() bool { _, err := os.Stat(filepath.Join(cmd.Dir, step[1:])); return err == nil })
		case '!':
			rig.Eventually(t, step, func() bool { return strings.Contains(screen.String(), step[1:]) })
		default:
			_, err := master.WriteString(step)
			assert.NilError(t, err)
		}
	}
	_ = cmd.Wait()
	out, _ := os.ReadFile(filepath.Join(cmd.Dir, "out"))
	return string(out)
}

func TestATerminalBehavesAsWithoutRun(t *testing.T) {
	t.Parallel()
	const ctrlC, ctrlZ, pause = "\x03", "\x1a", "sleep 0.2"
	for name, situation := range map[string]struct {
		want  string
		steps []string
	}{
		"it is one":      {"yes\n", []string{"$R sh -c 'test -t 0 && test -t 1 && : </dev/tty && echo yes >out'\n"}},
		"it has a name":  {"named\n", []string{"$R sh -c 'test -c \"$(tty)\" && echo named >out'\n"}},
		"reading it":     {"typed\n", []string{"$R sh -c '>ready; head -n1 >out'; >done\n", "?ready", "typed\n", "?done"}},
		"typing ahead":   {"ahead\n", []string{"$R " + pause + "\necho ahead >out\n"}},
		"under timeout":  {"0\n", []string{"bash -c 'timeout 30 $R true; echo $? >out'; >done\n", "?done"}},
		"the background": {"0\n", []string{"$R true & wait $!; echo $? >out\n"}},
		"Ctrl-C ends a loop": {"1\n130\n", []string{
			"bash -c 'for i in 1 2; do echo $i >>out; $R sh -c \">ready; exec sleep 30\"; done'\n", "?ready", ctrlC, "echo $? >>out\n"}},
		"Ctrl-C comes once": {"INT\n", []string{
			"$R sh -c 'trap \"echo INT >>out\" INT; >ready; sleep 30; sleep 0.5'; >done\n", "?ready", ctrlC, "?done"}},
		"Ctrl-Z and fg": {"148\nstill\n7\n", []string{
			"$R sh -c '>ready; until [ -e go ]; do read x </dev/null; done; echo late >>out; exit 7' </dev/null\n", "?ready", ctrlZ, "!Stopped",
			"echo $? >first; >go; " + pause + "; test -e out || echo still >>first; fg; echo $? >>first; mv first out\n"}},
		"Ctrl-Z that is ignored": {"0\n", []string{
			"$R sh -c 'trap \"\" TSTP; >ready; sleep 0.1; >later; sleep 0.5'; echo $? >out\n", "?later", ctrlZ, "?out"}},
		"reading in the background": {"typed\n", []string{
			"$R sh -c 'head -n1 >out' &\n", "!Stopped", ">ready; fg; >done\n", "?ready", "typed\n", "?done"}},
		"a group of its own": {"typed\n", []string{"$R timeout 30 sh -c '>ready; head -n1 >out'; >done\n", "?ready", "typed\n", "?done"}},
		"sh":                 {"inner\n7\n", []string{"$R sh; echo $? >>out; >done\n", "echo inner >out; exit 7\n", "?done"}},
		"sh within a script": {"7\nafter\n", []string{
			"bash -c '$R sh -i; echo $? >out; >back; head -n1 >>out'; >done\n", "exit 7\n", "?back", "after\n", "?done"}},
		"sh in the background": {"7\n", []string{"$R sh &\n", "!Stopped", ">ready; fg; echo $? >out\n", "?ready", "exit 7\n", "?out"}},
		"a shell within a script": {"inner\nafter\n", []string{
			"bash -c '$R bash --norc --noediting -i; >back; head -n1 >>out'; >done\n", "echo inner >out; exit\n", "?back", "after\n", "?done"}},
	} {
		eachWay(t, name, situation.want, func(t *testing.T, run string) string { return typed(t, run, situation.steps...) })
	}
}
