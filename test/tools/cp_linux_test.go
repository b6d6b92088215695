package tools

import (
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/fs"
	"gotest.tools/v3/icmd"

	"a13n-envd/test/rig"
)

func TestCpRefusesAFolderThatEndsWithItsSession(t *testing.T) {
	rig.NeedNamespaces(t)
	granted, source := rig.TempDir(t), fs.NewFile(t, "source").Path()
	for name, config := range map[string]rig.Config{
		"sandbox":      {"sandbox": rig.Restricted(rig.Grant(granted, "read_write"))},
		"egress alone": {"egress": rig.Config{"mode": "deny"}},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDevice(t, config, rig.Config{"default_working_directory": granted})
			for _, destination := range []string{":/tmp", ":/tmp/new", ":/dev/shm/"} {
				d.run("cp", source, destination).Assert(t, failure("the copy would be lost"))
			}
			d.run("cp", source, ":"+name).Assert(t, icmd.Success)
			_, err := os.Stat(filepath.Join(granted, name))
			assert.NilError(t, err)
		})
	}
}

func TestCpRefusesTheTemporaryFolderOfADeviceThatWorksInTheRoot(t *testing.T) {
	rig.NeedNamespaces(t)
	d := newDevice(t, rig.Config{"egress": rig.Config{"mode": "deny"}}, rig.Config{"default_working_directory": "/"})
	d.run("cp", fs.NewFile(t, "source").Path(), ":/tmp/new").Assert(t, failure("the copy would be lost"))
}

func TestADeviceWorksInItsWriteFlagOnlyIfItsSandboxHidesWhereItStarted(t *testing.T) {
	t.Parallel()
	rig.NeedNamespaces(t)
	granted, hidden := rig.TempDir(t), rig.TempDir(t)
	for start, want := range map[string]string{hidden: granted, filepath.Dir(granted): filepath.Dir(granted)} {
		daemon := rig.Stdio().Prepare(t, rig.Config{"default_working_directory": nil})
		daemon.Cmd.Dir, daemon.Cmd.Args = start, append(daemon.Cmd.Args, "--write", granted)
		daemon.ListenHTTP(t, "A13N_ENVD_HTTP_PLAINTEXT_SCOPE=loopback")
		d := &device{Daemon: daemon, url: rig.Background(t, daemon.Cmd).URL(t), here: t.TempDir()}
		assert.Equal(t, d.run("run", "--", "pwd").Stdout(), want+"\n")
	}
}
