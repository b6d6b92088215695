package rig

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
)

// LimitProcesses has the daemon run as a user of its own, since RLIMIT_NPROC counts all of a user's processes.
func (d *Daemon) LimitProcesses(t testing.TB, limit int) {
	Need(t, "root", os.Geteuid() == 0)
	NeedProgram(t, "prlimit")
	id := 40000 + rand.IntN(20000)
	assert.NilError(t, os.Chmod(filepath.Dir(d.Root), 0o755))
	assert.NilError(t, os.Chown(d.Root, id, id))
	assert.NilError(t, os.Chown(d.Dir, id, id))
	d.Cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(id), Gid: uint32(id)}}
	d.Under("prlimit", fmt.Sprint("--nproc=", limit))
}
