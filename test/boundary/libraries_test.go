//go:build linux

package boundary

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/test/rig"
)

// Under the race detector the daemon is built with cgo, and so runs on the machine's C library. These tests
// hold for both kinds of build.

// harmlessLibrary returns the path of one that any program can load.
func harmlessLibrary(t testing.TB) string {
	byMachine, _ := filepath.Glob("/usr/lib/*/libm.so.6")
	plain, _ := filepath.Glob("/usr/lib*/libm.so.6")
	found := slices.Concat(byMachine, plain)
	rig.Need(t, "glibc", len(found) > 0)
	return found[0]
}

// libraries lists the shared libraries of the box's daemon.
func (b *box) libraries() []string {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", b.daemon.Cmd.Process.Pid))
	assert.NilError(b.t, err)
	found := regexp.MustCompile(`/\S+\.so[.\d]*\n`).FindAllString(string(maps), -1)
	assert.Equal(b.t, len(found) > 0, rig.DetectsRaces())
	return strings.Fields(strings.Join(found, ""))
}

func TestALaterWorkerLoadsNoLibraryThatASessionHasNamed(t *testing.T) {
	t.Parallel()
	// The daemon has its own copy of /etc.
	b := open(t, asAgent(true), offline)
	b.sh("cp %s planted.so", harmlessLibrary(t))
	preload := fmt.Sprintf("/proc/%d/root/etc/ld.so.preload", b.daemon.Cmd.Process.Pid)
	assert.NilError(t, os.WriteFile(preload, []byte(b.daemon.Dir+"/planted.so\n"), 0o644))

	b.another("").sh("grep -q planted.so /proc/self/maps")
	assert.Equal(t, len(b.workers()), 2)
	for _, pid := range b.workers() {
		maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
		assert.NilError(t, err)
		assert.Check(t, !strings.Contains(string(maps), ".so"), "%s", maps)
	}
}

func TestRootCannotWriteTheLibrariesOfTheRunningDaemon(t *testing.T) {
	t.Parallel()
	b := open(t, asRoot, offline)
	assert.Equal(t, b.sh("test -w /usr/bin/env && echo writable"), "writable")
	for _, library := range b.libraries() {
		b.sh("test -r %[1]s; test ! -w %[1]s", library)
	}
}

func TestAWritableGrantCannotHoldALibraryOfTheRunningDaemon(t *testing.T) {
	t.Parallel()
	preloading := func(t testing.TB, d *rig.Daemon) {
		assert.NilError(t, exec.Command("cp", harmlessLibrary(t), d.Dir+"/planted.so").Run())
		d.Cmd.Env = append(d.Cmd.Env, "LD_PRELOAD="+d.Dir+"/planted.so")
	}
	if !rig.DetectsRaces() {
		assert.Equal(t, open(t, sandboxed, preloading).sh("echo static"), "static")
		return
	}
	said := startFailure(t, sandboxed, preloading)
	assert.Check(t, strings.Contains(said, `planted.so", which the daemon runs on`), said)
}
