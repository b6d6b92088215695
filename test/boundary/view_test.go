//go:build linux

package boundary

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

// granting replaces a sandbox's grants with folders below the daemon's Root, by name and access.
func granting(grants map[string]string) trait {
	return func(t testing.TB, d *rig.Daemon) {
		rig.NeedNamespaces(t)
		var list []rig.Config
		for name, access := range grants {
			put(t, filepath.Join(d.Root, name, "file"), name)
			list = append(list, rig.Grant(filepath.Join(d.Root, name), access))
		}
		d.Config["sandbox"] = rig.Config{"mode": "restricted", "grants": list}
	}
}

func TestASandboxHoldsItsGrantsAndTheSystemAlone(t *testing.T) {
	byEveryone(t, func(t *testing.T, b *box) {
		root := b.daemon.Root
		put(t, root+"/outside/file", "")
		assert.Equal(t, b.sh("echo $(ls -A ..)"), "docs work")
		assert.Equal(t, b.sh("cat ../docs/file; echo new > file; rm file"), "docs")
		assert.Equal(t, b.sh("ls -d /sys/class /root /home /var/log /etc/shadow /etc/ssl/private 2>/dev/null || ls -A /run"), "")
		_, err := b.read(root + "/outside/file")
		assert.ErrorIs(t, err, eip.NotFoundOrDenied)
		listed := rig.Must(t, b.daemon, eip.DirectoryList, eip.DirectoryListParams{Path: eip.Path(root), Limit: 10})
		assert.Equal(t, len(listed.Entries), 2)

		assert.Equal(t, b.sh("./probe writable=../docs writable=/ 'writable=/*' 'writable=/etc/*' | grep -v -x /run"), "/tmp")
		assert.ErrorIs(t, b.write(root+"/docs/file", "changed"), eip.Denied)
		assert.ErrorIs(t, b.write("/new", ""), eip.Denied)
		assert.Equal(t, b.another(root).sh("pwd"), root)
		_, err = b.daemon.Open(t.Context(), eip.Path(root+"/outside"))
		assert.ErrorIs(t, err, eip.NotFoundOrDenied)
	}, granting(map[string]string{"work": "read_write", "docs": "read_only"}))
}

func TestTheDeepestGrantDecidesAndStaysInPlace(t *testing.T) {
	byEveryone(t, func(t *testing.T, b *box) {
		b.fails("Read-only", "echo > .git/hooks/file")
		b.sh("echo > .git/hooks/open/file; echo > .git/index")
		b.fails("busy", "mv .git/hooks .git/aside")
		b.fails("busy", "mv .git aside")
		rig.Must(t, b, eip.FileMove, eip.FileRelocateParams{Source: b.Path(".git/index"), Destination: b.Path("index")})
	}, granting(map[string]string{"work": "read_write", "work/.git/hooks": "read_only", "work/.git/hooks/open": "read_write"}))
}

func TestTheDescriptorStatesTheBoundary(t *testing.T) {
	t.Parallel()
	b := open(t, granting(map[string]string{"work": "read_write", "work/sub": "read_only", "work-2": "read_only"}))
	own := &eip.Identity{UID: uint32(os.Geteuid()), GID: uint32(os.Getegid())}
	assert.DeepEqual(t, b.Descriptor.Boundary.Policy, eip.Policy{
		Identity: own, Egress: eip.EgressInherit, PrivilegeGainBlocked: true, Backend: eip.BackendLinuxBubblewrap,
		Sandbox: eip.Sandbox{Mode: eip.SandboxRestricted, Grants: []eip.Grant{
			{Path: eip.Path(b.daemon.Dir), Access: eip.ReadWrite},
			{Path: eip.Path(b.daemon.Dir + "-2"), Access: eip.ReadOnly},
			{Path: b.Path("sub"), Access: eip.ReadOnly},
		}},
	})
	assert.DeepEqual(t, open(t, offline).Descriptor.Boundary.Policy, eip.Policy{
		Identity: own, Egress: eip.EgressDeny, Backend: eip.BackendLinuxManaged, Sandbox: eip.Sandbox{Mode: eip.SandboxDisabled},
	})
}

func TestTemporaryFoldersAreEachSessionsOwn(t *testing.T) {
	inIsolation(t, func(t *testing.T, b *box) {
		outside := put(t, filepath.Join(t.TempDir(), "file"), "")
		name := filepath.Base(filepath.Dir(b.daemon.Root)) + "-own"
		assert.Equal(t, b.sh("echo $(stat -c %%a /tmp /dev/shm); touch /tmp/%[1]s /dev/shm/%[1]s", name), "1777 1777")
		b.another("").sh("test ! -e /tmp/%[1]s; test ! -e /dev/shm/%[1]s", name)
		if strings.HasPrefix(outside, "/tmp/") {
			b.sh("test ! -e %s", outside)
		}
		_, err := os.Stat("/tmp/" + name)
		assert.Assert(t, os.IsNotExist(err))
		assert.Equal(t, b.sh("echo $(ls -A /dev)"), "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero")
		assert.Equal(t, b.sh("echo lost > /dev/null; echo kept > /dev/stdout"), "kept")
	})
}

func TestOnlyASandboxFiltersTheEnvironment(t *testing.T) {
	inIsolation(t, func(t *testing.T, b *box) {
		want := map[bool]string{false: "C.UTF-8 /tmp token", true: "C.UTF-8 /tmp"}[b.restricted()]
		assert.Equal(t, b.sh("echo $LANG $TMPDIR $TOKEN"), want)
		if b.restricted() {
			b.sh("touch ~/file")
		}
	}, func(_ testing.TB, d *rig.Daemon) {
		d.Cmd.Env = append(d.Cmd.Env, "LANG=C.UTF-8", "TOKEN=token", "TMPDIR="+d.Root)
	})
}

func TestAProfilesOwnVariablesAreNotFiltered(t *testing.T) {
	t.Parallel()
	b := open(t, sandboxed, func(_ testing.TB, d *rig.Daemon) {
		d.Config["full_control"] = false
		d.Config["shell_profiles"] = []rig.Config{{
			"profile_id": "default", "display_name": "sh", "native_executable": "/bin/sh", "fixed_arguments": []string{"-c"},
			"executable_search_roots": []string{"/usr/bin"}, "max_script_bytes": 1024, "safe_base_environment": rig.Config{"CHOSEN": "yes"},
		}}
	})
	assert.Equal(t, b.sh("echo $CHOSEN"), "yes")
}

func TestOrdinaryToolsWork(t *testing.T) {
	needPrograms(t, "awk", "cc", "git", "python3")
	inIsolation(t, func(t *testing.T, b *box) {
		assert.Equal(t, b.sh(`
			echo 'int main() { return 0; }' > a.c; cc a.c; ./a.out
			HOME=$PWD; git init -q repo; git -C repo -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first
			python3 -c 'import multiprocessing, os, ssl; os.openpty(); print(*multiprocessing.Pool(1).map(abs, [-6]))' | awk '{ print $1 * 7 }'`), "42")
	})
}

func TestALongScriptRuns(t *testing.T) {
	inIsolation(t, func(t *testing.T, b *box) {
		assert.Equal(t, b.sh("echo done #%s", strings.Repeat("x", 200<<10)), "done")
	})
}

func TestAWorkingDirectoryShowsThroughThePrivateTemp(t *testing.T) {
	byEveryone(t, func(t *testing.T, b *box) {
		link := b.daemon.Root + "/link"
		assert.NilError(t, os.Symlink("work", link))
		linked := b.another(link)
		assert.Equal(t, linked.Descriptor.WorkingDirectory, b.Descriptor.WorkingDirectory)
		linked.sh("echo lasting > made")
		content, err := os.ReadFile(b.daemon.Dir + "/made")
		assert.NilError(t, err)
		assert.Equal(t, string(content), "lasting\n")
		listed := rig.Must(t, b.daemon, eip.DirectoryList, eip.DirectoryListParams{Path: eip.Path(b.daemon.Root), Limit: 10})
		assert.Assert(t, len(listed.Entries) >= 2)
		_, err = b.daemon.Open(t.Context(), b.Path("missing"))
		assert.ErrorIs(t, err, eip.NotFoundOrDenied)
	}, offline)
}

func TestOnlyDenyCutsTheMachinesNetworkOff(t *testing.T) {
	across(t, map[string]trait{"inherit": plain, "deny": offline}, func(t *testing.T, network trait) {
		byEveryone(t, func(t *testing.T, b *box) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			assert.NilError(t, err)
			defer listener.Close()
			inherits := b.Descriptor.Boundary.Egress == eip.EgressInherit
			assert.Equal(t, b.sh("./probe dial=tcp,%s", listener.Addr()), fmt.Sprint(inherits))
		}, sandboxed, network)
	})
}

func TestASessionWithoutNetworkHasItsOwnLoopback(t *testing.T) {
	inIsolation(t, func(t *testing.T, b *box) {
		assert.Equal(t, b.sh(`sed -n 's/:.*//p' /proc/net/dev | grep -c -w lo; sed 1d /proc/net/route`), "1")
		b.startRequest(client.Script("./probe listen=127.0.0.1:80 hang"))
		assert.Equal(t, b.sh("./probe dial=tcp,127.0.0.1:80"), "true")
		for session, want := range map[*box]eip.PortStatus{b: eip.PortListening, b.another(""): eip.PortNotListening} {
			seen := rig.Must(t, session, eip.PortInspect, eip.PortInspectParams{Target: eip.PortTarget{Protocol: "tcp", Address: eip.AddressLoopback, Port: 80}})
			assert.Equal(t, seen.Observation.Status, want)
		}
	}, offline)
}

func TestARefusingKernelFailsTheStartWithARemedy(t *testing.T) {
	t.Parallel()
	// A sandbox refuses namespaces to what runs in it, just as a container does.
	finished := open(t, sandboxed).exec(client.Program(rig.Binary(), "run", "--egress-mode", "deny", "--", "true"))
	assert.Equal(t, *finished.Status.ExitCode, int32(125))
	assert.Assert(t, cmp.Regexp(`^a13n-envd failed: .*making namespaces: operation not permitted; a container .* seccomp=unconfined.*\n$`, string(finished.Stderr)))
}

func TestNoFileMethodMakesWhatGitWouldObey(t *testing.T) {
	t.Parallel()
	b := open(t, sandboxed, func(t testing.TB, d *rig.Daemon) { put(t, d.Dir+"/.git/config", "") })
	b.sh("echo .. > source; ln -s .git link")
	for _, name := range []string{".git/commondir", "link/commondir"} {
		relocate := eip.FileRelocateParams{Source: b.Path("source"), Destination: b.Path(name)}
		rig.Refused(t, b, eip.FileMove, relocate, eip.Denied)
		rig.Refused(t, b, eip.FileCopy, relocate, eip.Denied)
		rig.Refused(t, b, eip.FileMkdir, eip.FileMkdirParams{Path: b.Path(name + "/below"), Parents: true}, eip.Denied)
		rig.Refused(t, b, eip.FileWriteText, eip.FileWriteTextParams{Path: b.Path(name), Mode: eip.WriteCreate}, eip.Denied)
		rig.Refused(t, b, eip.FilePatchText, eip.FilePatchTextParams{Path: b.Path(name), Patch: "--- /dev/null\n+++ b\n@@ -0,0 +1 @@\n+..\n"}, eip.Denied)
		assert.ErrorIs(t, b.write(string(b.Path(name)), ".."), eip.Denied)
	}
	assert.Check(t, !b.copyIn(treeAt(b.daemon.Dir), ".git/commondir", "..", true))
	var batch eip.TreeChanges
	for _, name := range []string{"a", "b", ".git/commondir", "c", "d"} {
		batch.Entries = append(batch.Entries, eip.TreeEntry{Path: name, Kind: eip.KindFile})
	}
	assert.Check(t, cmp.Len(rig.Must(t, b, eip.ExtTreeWrite, eip.TreeWriteParams{Tree: treeAt(b.daemon.Dir), TreeChanges: batch}).Failures, 1))
	assert.Equal(t, b.sh("cat a b c d; ls -A .git"), "config")
}

func TestAHostsSandboxTakesFilesAndGuardsRepositories(t *testing.T) {
	byEveryone(t, func(t *testing.T, b *box) {
		assert.ErrorIs(t, b.write(b.daemon.Dir+"/.git/config", "changed"), eip.Denied)
		assert.ErrorIs(t, b.write(b.daemon.Dir+"/.git/hooks/new", ""), eip.Denied)
		grants := b.Descriptor.Boundary.Sandbox.Grants
		one := string(grants[slices.IndexFunc(grants, func(g eip.Grant) bool { return filepath.Base(string(g.Path)) == "one" })].Path)
		assert.NilError(t, b.write(one, "changed"))
		assert.Equal(t, b.sh("ls %s; cat %s", filepath.Dir(one), one), "one\nchanged")
	}, func(t testing.TB, d *rig.Daemon) {
		rig.NeedNamespaces(t)
		for _, name := range []string{"work/.git/config", "work/.git/hooks/old"} {
			put(t, filepath.Join(d.Root, name), "")
		}
		// Below /tmp, the file's folder would be writable.
		notes, err := os.MkdirTemp("/var/tmp", "envd-test-") //nolint:usetesting // as above
		assert.NilError(t, err)
		t.Cleanup(func() { os.RemoveAll(notes) })
		assert.NilError(t, os.Chmod(notes, 0o755))
		put(t, notes+"/other", "")
		d.Config["sandbox"] = rig.Restricted(rig.Grant(d.Dir, "read_write"), rig.Grant(put(t, notes+"/one", ""), "read_write"))
	})
}
