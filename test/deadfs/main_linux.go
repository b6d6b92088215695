package deadfs

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"a13n-envd/test/rig"
)

const ownMounts = "ENVD_TEST_OWN_MOUNTS"

// Main is [rig.Main] in a mount namespace of its own, so that nothing else on the machine meets the dead mounts.
func Main(m *testing.M) {
	if os.Getenv(ownMounts) != "" || os.Geteuid() != 0 {
		rig.Main(m)
		return
	}
	rig.DependOnSource()
	again := exec.Command("/proc/self/exe", os.Args[1:]...)
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), ownMounts+"=1"), os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if err := again.Start(); err != nil {
		rig.Main(m)
		return
	}
	_ = again.Wait()
	os.Exit(again.ProcessState.ExitCode())
}

// Need skips a test that could not mount the file system in such a namespace.
func Need(t testing.TB) {
	t.Helper()
	_, err := os.Stat("/dev/fuse")
	rig.Need(t, "fuse", os.Getenv(ownMounts) != "" && err == nil)
}
