package foreground

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const sandboxed = "run --write . --egress-mode deny --"

// shell returns bash in a new folder, with $R standing for what comes before a command.
func shell(t *testing.T, run string, args ...string) *exec.Cmd {
	for _, program := range []string{"bash", "perl"} {
		rig.NeedProgram(t, program)
	}
	if run == sandboxed {
		rig.NeedNamespaces(t)
	}
	if run != "" {
		run = rig.Binary() + " " + run
	}
	root := t.TempDir()
	ctx, cancel := context.WithTimeout(context.Background(), rig.Timeout)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "bash", append([]string{"--norc"}, args...)...)
	cmd.Dir, cmd.SysProcAttr = filepath.Join(root, "work"), &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + root + "/home", "R=" + run, "TERM=dumb", "PS1=", "LANG=C"}
	assert.NilError(t, os.Mkdir(cmd.Dir, 0o755))
	assert.NilError(t, os.Mkdir(root+"/home", 0o755))
	return cmd
}

// eachWay runs a situation bare, through run, and through run with a sandbox. All three must give want.
func eachWay(t *testing.T, name, want string, outcome func(t *testing.T, run string) string) {
	for way, run := range map[string]string{"bare": "", "run": "run --", "sandbox": sandboxed} {
		t.Run(name+"/"+way, func(t *testing.T) {
			t.Parallel()
			assert.Equal(t, outcome(t, run), want)
		})
	}
}

const await = `await() { until [ -s "$1" ]; do sleep 0.01; done; }; `

func script(t *testing.T, run, text string) string {
	output, err := shell(t, run, "-c", await+text).CombinedOutput()
	assert.NilError(t, err, "%s", output)
	return string(output)
}

// counting is a command that prints each signal that it gets, until the file "end" exists.
const counting = `sh -c 'for s in INT TERM USR1 HUP; do trap "echo $s" $s; done; echo >ready; until [ -e end ]; do sleep 0.01 & wait; done' 2>/dev/null`

// linked makes a link whose ".." is not the folder that holds it, and a tool in both.
const linked = `mkdir -p real/deep; ln -s real/deep link; echo 'echo wrong' >tool; echo 'echo real' >real/tool; chmod +x tool real/tool; `

func TestTheParentOfALinkedFolderIsThatOfItsTarget(t *testing.T) {
	t.Parallel()
	assert.Equal(t, script(t, "run", linked+`$R -C link -- ../tool; $R -C link/.. -- ./tool; cd link; $R -- ../tool; $R -C .. -- sh tool; PATH=..:$PATH $R -- tool`),
		"real\nreal\nreal\nreal\nreal\n")
}

func TestScriptsBehaveAsWithoutRun(t *testing.T) {
	t.Parallel()
	for name, situation := range map[string]struct{ script, want string }{
		"status":              {`$R sh -c 'exit 42'; echo $?`, "42\n"},
		"a loop over stdin":   {`printf 'a\nb\nc\n' | while read x; do $R echo $x; done`, "a\nb\nc\n"},
		"a shared offset":     {`printf 'a\nb\nc\n' >../in; { read x; $R head -n1; read z; echo $x $z; } <../in`, "b\na c\n"},
		"a here-document":     {"$R cat <<END\ntext\nEND", "text\n"},
		"order of 2>&1":       {`$R sh -c 'for i in 1 2 3; do echo o$i; echo e$i >&2; done' 2>&1 | tr -d '\n'`, "o1e1o2e2o3e3"},
		"process as a file":   {`$R cat <(echo x) <(echo y)`, "x\ny\n"},
		"another descriptor":  {`$R sh -c 'echo x >&7' 7>../log; cat ../log`, "x\n"},
		"no stray descriptor": {`$R sh -c 'ls /proc/$$/fd' 5</dev/null | grep -x . | xargs`, "0 1 2 5\n"},
		"appending":           {`echo a >../log; $R echo b >>../log; $R sh -c 'echo c >>/dev/stdout' >>../log; cat ../log`, "a\nb\nc\n"},
		"much data":           {`head -c 300000000 /dev/zero | $R cat | wc -c`, "300000000\n"},
		"a closed reader":     {`$R yes | head -n1; echo ${PIPESTATUS[0]}`, "y\n141\n"},
		"its traps then run":  {`$R sh -c 'trap "echo cleaned >&2; exit 3" PIPE; while :; do echo y 2>/dev/null; done' | head -n1 >/dev/null`, "cleaned\n"},
		"an early close":      {`$R sh -c 'exec >&-; until [ -e end ]; do sleep 0.01; done' | { cat; echo closed; touch end; }`, "closed\n"},
		"many arguments":      {`$R sh -c 'echo $#' sh $(seq 5000)`, "5000\n"},
		"any bytes":           {`$R printf '%s|' $'\xe9' '' 'a b' | od -An -c | tr -d ' \n'`, "351||ab|"},
		"its own name":        {`$R sh -c 'echo $0'`, "sh\n"},
		"a name with a colon": {`echo 'echo ran' >test:unit; chmod +x test:unit; PATH=$PWD:$PATH $R test:unit`, "ran\n"},
		"an empty name":       {`env $R '' 2>/dev/null; echo $?`, "127\n"},
		"no PATH":             {`env -u PATH $R sh -c 'echo ran'`, "ran\n"},
		"a missing TMPDIR":    {`TMPDIR=/nowhere $R echo ran`, "ran\n"},
		"a hook's index":      {`GIT_INDEX_FILE=.git/index.lock $R printenv GIT_INDEX_FILE`, ".git/index.lock\n"},
		"the umask":           {`umask 027; $R sh -c umask`, "0027\n"},
		"a reader left over":  {`$R bash -c 'seq 300000 | tee >(sort -n | tail -n1 >f) >/dev/null'; await f; cat f`, "300000\n"},
		"nohup":               {`nohup $R sh -c 'kill -HUP $$; echo alive' </dev/null 2>&1`, "alive\n"},
		"an unreadable stdin": {`$R echo x 0>/dev/null`, "x\n"},
		"ignored under &":     {`$R sh -c 'kill -INT $$; kill -QUIT $$; echo alive' & wait`, "alive\n"},
		"death by a signal":   {`perl -e 'system @ARGV; print $? & 127' $R sh -c 'kill -SEGV $$'`, "11"},
		"a signal to the pid": {`$R ` + counting + ` >got & await ready; kill -USR1 $!; await got; touch end; wait; cat got`, "USR1\n"},
		"aborted":             {`$R sh -c 'trap "echo ABRT; exit 4" ABRT; echo >ready; while :; do sleep 0.01; done' & await ready; kill -ABRT $!; wait $!; echo $?`, "ABRT\n4\n"},
		"a link's parent":     {linked + `$R link/../tool; $R "$PWD/link/../tool"`, "real\nreal\n"},
		"terminated":          {`$R sh -c 'echo >ready; exec sleep 60' & await ready; kill $!; wait $!; echo $?`, "143\n"},
		"under timeout":       {`timeout 0.5 $R sleep 60; echo $?`, "124\n"},
		// The first signal shows that run has seen the command start. Until then, one to the group may come twice.
		"one to the group": {`set -m; $R ` + counting + ` >got & set +m; await ready; kill -USR1 $!; await got; kill -TERM -$!
			until grep -q TERM got; do sleep 0.01; done; sleep 0.3; touch end; wait; cat got`, "USR1\nTERM\n"},
		"stopped by its pid": {`set -m; $R sh -c 'echo >ready; until [ -e end ]; do sleep 0.01; done' & await ready; kill -TSTP $!; wait $! 2>/dev/null; echo $?
			set +m; touch end; kill -CONT $!; while kill -0 $! 2>/dev/null; do sleep 0.01; done; echo ended`, "148\nended\n"},
	} {
		eachWay(t, name, situation.want, func(t *testing.T, run string) string { return script(t, run, situation.script) })
	}
}

func TestWhatACommandLeavesRunningIsLeftAloneOrNamed(t *testing.T) {
	t.Parallel()
	const leaves = `$R sh -c '(until [ -e go ]; do sleep 0.01; done; echo late >f) >/dev/null 2>&1 &'; touch go; await f; cat f`
	assert.Equal(t, script(t, "run --", leaves), "late\n")
	assert.Equal(t, script(t, sandboxed, `$R sh -c '(sleep 0.3; echo late >f) &'; cat f`), "late\n")
	const named = "a13n-envd: ended with the sandbox, though still running: [\"sleep\"]; to let them finish, end the command with wait\n3\n"
	assert.Equal(t, script(t, sandboxed, `$R sh -c 'sleep 60 & exit 3'; echo $?`), named)
}

func TestKillingRunEndsItsCommand(t *testing.T) {
	t.Parallel()
	for _, run := range []string{"run --", sandboxed} {
		// The pipe ends only once the command and its child have gone.
		script(t, run, `TMPDIR=$HOME; export TMPDIR; { $R sh -c 'setsid sleep 600 & echo >ready; sleep 600' & await ready; kill -KILL $!; } | cat`)
	}
}

func TestATimeoutLetsTheCommandCleanUpAndThenKillsIt(t *testing.T) {
	t.Parallel()
	const late = "a13n-envd failed: the command ran out of time (--timeout 1s)\n124\n"
	assert.Equal(t, script(t, "run --timeout 1 --", `$R sh -c 'trap "echo cleaned" TERM; sleep 600 & wait'; echo $?`), "cleaned\n"+late)
	assert.Equal(t, script(t, "run --timeout 1s --", `$R sh -c 'trap "" TERM; sleep 600'; echo $?`), late)
	assert.Equal(t, script(t, "run --timeout 1m --", `$R sh -c 'exit 3'; echo $?`), "3\n")
}

func TestATimeoutEndsAStoppedCommand(t *testing.T) {
	t.Parallel()
	const late = "a13n-envd failed: the command ran out of time (--timeout 1s)\n124\n"
	assert.Equal(t, script(t, "run --timeout 1 --", `$R sh -c 'kill -STOP $$; sleep 600'; echo $?`), late)
	assert.Equal(t, script(t, "run --timeout 1 --", `$R sh -c 'trap "" TERM; while :; do kill -STOP $$; done'; echo $?`), late)
}
