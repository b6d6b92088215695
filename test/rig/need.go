package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// Need skips a test that this machine cannot run, saying what it lacks. Where ENVD_TEST_NEEDS lists
// that need, as in "root,x11", the lack is a failure. No test skips in any other way.
//
// Take met from the machine, never from the code under test: a fault there would turn into a skip.
func Need(t testing.TB, need string, met bool) {
	t.Helper()
	if met {
		return
	}
	if slices.Contains(strings.Split(os.Getenv("ENVD_TEST_NEEDS"), ","), need) {
		t.Fatalf("needs %s, which this run promised", need)
	}
	t.Skipf("needs %s", need)
}

// NeedProgram skips a test unless a program is on PATH, and returns its path.
func NeedProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	Need(t, name, err == nil)
	return path
}

// NeedUnix skips a test on Windows.
func NeedUnix(t testing.TB) {
	t.Helper()
	Need(t, "unix", runtime.GOOS != "windows")
}

// NeedSymlinks skips a test for an account that cannot make symbolic links, as on Windows by default.
func NeedSymlinks(t testing.TB) {
	t.Helper()
	link := filepath.Join(t.TempDir(), "link")
	// Wine reports success and makes nothing, so only reading the link tells.
	_ = os.Symlink("target", link)
	_, err := os.Readlink(link)
	Need(t, "symlinks", err == nil)
}
