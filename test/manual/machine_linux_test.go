package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
	"gotest.tools/v3/assert"

	"a13n-envd/test/egress/testnet"
	"a13n-envd/test/rig"
)

var internet *testnet.Internet

func TestMain(m *testing.M) {
	// The Go example's workspace reads the go.mod of every dependency, also those of other systems, and the test network
	// cannot fetch them. If this fails, that example says what is missing.
	if !testnet.Inside() {
		_ = exec.Command("go", "mod", "graph").Run()
	}
	testnet.Main(func(n *testnet.Internet) {
		internet = n
		rig.Main(m)
	})
}

// furnish makes the home that the manual assumes.
const furnish = `
mkdir -p ~/.ssh && echo 'a private key' > ~/.ssh/id_ed25519
cp -R ~/a13n-envd/test/manual/testdata/bin ~/bin && chmod +x ~/bin/*
git init -q . && echo 'echo helo' > greet.sh`

// machine is where a reader follows one page, starting in ~/project.
type machine struct {
	t             *testing.T
	home, project string
	paths         *strings.Replacer // from the manual's paths to those of the test
	environment   []string
	host          *host
	stopServing   func()
}

func newMachine(t *testing.T) *machine {
	rig.Need(t, "userns", internet != nil)
	rig.NeedTProxy(t)
	for _, program := range []string{"bash", "git", "go"} {
		_, err := exec.LookPath(program)
		rig.Need(t, program, err == nil)
	}
	// Daemons are found through /dev/shm, and the examples must see no others.
	assert.NilError(t, unix.Mount("tmpfs", "/dev/shm", "tmpfs", 0, ""))
	assert.NilError(t, testnet.KeepCapabilitiesFromChildren())

	root := t.TempDir()
	m := &machine{t: t, home: root + "/me", project: root + "/me/project", host: startSites(t), stopServing: func() {}}
	clone, err := filepath.Abs("../..")
	assert.NilError(t, err)
	m.paths = strings.NewReplacer("/home/me", m.home, "~/a13n-envd", strconv.Quote(clone),
		"/etc/a13n-envd", root+"/etc", "/var/lib/a13n-envd", root+"/lib", "/srv/", root+"/srv/")
	caches, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
	assert.NilError(t, err)
	buildCache, moduleCache, _ := strings.Cut(strings.TrimSpace(string(caches)), "\n")
	m.environment = []string{
		"HOME=" + m.home, "PATH=" + rig.BinDir() + ":" + m.home + "/bin:" + os.Getenv("PATH"), "LC_ALL=C", "TMPDIR=" + t.TempDir(),
		"SSL_CERT_FILE=" + os.Getenv("SSL_CERT_FILE"), "GITHUB_TOKEN=" + token, "ANTHROPIC_API_KEY=made-up-key",
		"GOCACHE=" + buildCache, "GOMODCACHE=" + moduleCache, "CGO_ENABLED=0",
	}
	assert.NilError(t, os.MkdirAll(m.project, 0o755))
	m.run(block{where: "furnishing the home"}, m.paths.Replace(furnish))
	return m
}

// shell prepares a script in a process group of its own, as a terminal would. Both its streams go to Stderr.
func (m *machine) shell(script string) *exec.Cmd {
	cmd, output := exec.Command("bash", "-e", "-c", script), new(rig.Log)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = m.project, m.environment, output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// serve starts a daemon in place of the last one, and returns what it has printed by the time it serves.
func (m *machine) serve(script string) string {
	m.stopServing()
	cmd := m.shell(script)
	daemon := rig.Background(m.t, cmd)
	m.stopServing = func() {
		if daemon.Alive.Err() == nil {
			_ = unix.Kill(-cmd.Process.Pid, unix.SIGTERM)
		}
		_ = daemon.Wait()
	}
	m.t.Cleanup(m.stopServing)
	daemon.Await(m.t, `(listening: |connected to the Host).*\n`)
	return daemon.Stderr.String()
}
