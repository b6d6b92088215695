package audit

import (
	"os"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/icmd"

	"a13n-envd/test/rig"
)

// besideADaemon runs a script as root, where the only control socket is $socket, that of a run whose session is $session.
// The session must outlast the script.
func besideADaemon(t *testing.T, script string) string {
	t.Parallel()
	rig.Need(t, "root", os.Geteuid() == 0)
	rig.NeedNamespaces(t)
	const before = `mount -t tmpfs none /dev/shm; mkdir work; mkfifo work/ready
		PATH=$0:$PATH; stranger="setpriv --reuid 54321 --regid 54321 --clear-groups"
		a13n-envd run -- sh -c 'echo > work/ready; exec sleep 600' & cat work/ready > /dev/null
		socket=$(echo /dev/shm/*/socket); session=$(a13n-envd ps --json | grep -o 'session-[a-z0-9-]*')
	`
	return icmd.RunCmd(icmd.Cmd{
		Command: []string{"unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec", before + script + "\na13n-envd ps --json | grep -q $session", rig.BinDir()},
		Dir:     t.TempDir(), Env: append(rig.Environ(), "HOME="+t.TempDir()), Timeout: rig.Timeout,
	}).Assert(t, icmd.Success).Stdout()
}

func TestNoConfinedSessionOrOtherAccountReachesTheControlSocket(t *testing.T) {
	assert.Equal(t, besideADaemon(t, `probe dial=unix,$socket; $stranger probe dial=unix,$socket
		ln -s $socket work/link; cp $0/probe $0/a13n-envd work; cd work
		for flags in '--write .' '--egress-mode deny' '--execution-uid 65534 --execution-gid 65534 -C '$0; do
			a13n-envd run $flags -- sh -c "for path in $socket link /run/shm/${socket#/dev/shm/} /proc/1/root$socket /proc/$!/root$socket; do
				./probe dial=unix,\$path; done; ./a13n-envd kill $session 2> /dev/null" | uniq
		done
		for path in /dev/shm ${socket%/*}; do a13n-envd run --write . --read $path -- true 2>&1 | grep -o 'overlaps a protected path'; done`),
		"true\nfalse\nfalse\nfalse\nfalse\noverlaps a protected path\noverlaps a protected path\n")
}

func TestPsAsksAndRemovesNothingThatAnotherAccountPlanted(t *testing.T) {
	// A socket that never answers would make ps fail, and an old folder with none would be removed.
	assert.Equal(t, besideADaemon(t, `planted=/dev/shm/a13n-envd-control-0; mkdir victim; echo kept > victim/socket; touch -d '1 hour ago' victim
		$stranger sh -ec "mkdir $planted-1 $planted-2; ln -s $PWD/victim $planted-3; touch -h -d '1 hour ago' $planted-2 $planted-3"
		$stranger probe serve=$planted-1/socket pid hang > work/ready & head -1 work/ready > /dev/null
		a13n-envd ps --json 2>&1 | grep -c -e '"pid"' -e control; ls -d $planted-?; cat victim/socket`),
		"1\n/dev/shm/a13n-envd-control-0-1\n/dev/shm/a13n-envd-control-0-2\n/dev/shm/a13n-envd-control-0-3\nkept\n")
}
