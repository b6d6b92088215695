package rig

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
)

// Config is a daemon's JSON configuration.
type Config map[string]any

// Limits returns a configuration that sets only limits.
func Limits(limits Config) Config { return Config{"limits": limits} }

// Daemon is a daemon under test, with full control unless its configuration says otherwise.
type Daemon struct {
	*client.Device
	Cmd    *exec.Cmd
	Config Config
	// Dir is an empty default working directory. Root holds it, RuntimeDir and the configuration file.
	Root, Dir, RuntimeDir string
	Stderr                *Log
	// MayFail is for a test that kills the daemon, or expects it to exit with an error.
	MayFail bool
}

// Prepare returns a daemon that has not been started. Later configurations replace top-level keys.
func (m Mode) Prepare(t testing.TB, configs ...Config) *Daemon {
	t.Helper()
	root := TempDir(t)
	d := &Daemon{Root: root, Dir: filepath.Join(root, "work"), RuntimeDir: filepath.Join(root, "run"), Stderr: new(Log)}
	assert.NilError(t, os.Mkdir(d.Dir, 0o755))
	d.Config = Config{"full_control": true, "default_working_directory": d.Dir, "device_id": "device-test"}
	for _, config := range configs {
		maps.Copy(d.Config, config)
	}
	file := filepath.Join(root, "config.json")
	d.Cmd = exec.Command(Binary(), "--config", file)
	d.Cmd.Env, d.Cmd.Stderr = append(Environ(), "A13N_ENVD_RUNTIME_DIR="+d.RuntimeDir), d.Stderr
	if m.Adjust != nil {
		m.Adjust(t, d)
	}
	d.watchForRaces(t)
	text, err := json.Marshal(d.Config)
	assert.NilError(t, err)
	assert.NilError(t, os.WriteFile(file, text, 0o644))
	return d
}

// Under has another program start the daemon, as in "nohup a13n-envd". If that is not found, the start fails.
func (d *Daemon) Under(program ...string) *Daemon {
	d.Cmd.Path, d.Cmd.Err = exec.LookPath(program[0])
	d.Cmd.Args = slices.Concat(program, d.Cmd.Args)
	return d
}

// Start runs a daemon until the test ends, and then checks that it exits cleanly and leaves nothing.
func (m Mode) Start(t testing.TB, configs ...Config) *Daemon {
	t.Helper()
	return m.Launch(t, m.Prepare(t, configs...))
}

// Launch is Start for a daemon that the test has prepared and changed.
func (m Mode) Launch(t testing.TB, d *Daemon) *Daemon {
	t.Helper()
	d.Device = m.Connect(t, d)
	// Tests must see each refusal and lost connection. One that wants the client's retries clears this.
	d.NoRetry = true
	t.Cleanup(func() {
		if err := d.Close(); !d.MayFail {
			assert.Check(t, err)
			left, _ := filepath.Glob(filepath.Join(d.RuntimeDir, "generation-*"))
			assert.Check(t, len(left) == 0, "the daemon left %v", left)
		}
		if t.Failed() {
			t.Logf("the daemon's stderr:\n%s", d.Stderr)
		}
	})
	return d
}

// Session opens a session in the default working directory.
func (d *Daemon) Session(t testing.TB) *client.Session {
	t.Helper()
	session, err := d.Open(t.Context(), "")
	assert.NilError(t, err)
	return session
}

// TempDir is t.TempDir with its links resolved, as the daemon reports it.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	assert.NilError(t, err)
	return dir
}

// Environ is this process's environment without the settings that a daemon would act on.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "A13N_ENVD_") || strings.HasPrefix(entry, "OTEL_")
	})
}

// OwnCache returns the variable that keeps a sandbox's lasting home out of the real user's cache.
func OwnCache(t testing.TB) string { return "XDG_CACHE_HOME=" + TempDir(t) }

// Must makes a call that has to succeed.
func Must[P, R any](t testing.TB, target client.Target, method eip.Method[P, R], params P) R {
	t.Helper()
	result, err := client.Call(t.Context(), target, method, params)
	assert.NilError(t, err)
	return result
}

// Refused makes a call that has to fail with the given type, and returns the error.
func Refused[P, R any](t testing.TB, target client.Target, method eip.Method[P, R], params P, want eip.ErrorType) *eip.Error {
	t.Helper()
	_, err := client.Call(t.Context(), target, method, params)
	assert.ErrorIs(t, err, want)
	failure, _ := errors.AsType[*eip.Error](err)
	return failure
}

// Log collects what a process writes, and can be read meanwhile.
type Log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
