package remote

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/fs"
	"gotest.tools/v3/icmd"

	"a13n-envd/eip"
	"a13n-envd/test/rig"
)

// pairedMachine has been paired as "work", with the given flags.
type pairedMachine struct {
	*machine
	host *pairingHost
}

func pairWith(t *testing.T, flags ...string) (pairedMachine, eip.Boundary) {
	rig.NeedNamespaces(t)
	m := pairedMachine{newMachine(t), newPairingHost(true)}
	m.variables = []string{"A13N_ENVD_FULL_CONTROL=1", "TOKEN=the-value-of-the-token"}
	first := m.start(append([]string{serve(t, m.host).URL + "/ui", "--host", "work"}, flags...)...)
	m.variables = m.variables[1:]
	return m, first.Boundary
}

func (m pairedMachine) start(args ...string) eip.DeviceDescriptor {
	m.t.Helper()
	daemon := m.connect(args...)
	defer stop(m.t, daemon)
	return m.host.accept(m.t, daemon).Descriptor
}

func (m pairedMachine) boundaryFile() string {
	return filepath.Join(m.state, "instances", "default", "hosts", "work", "boundary.json")
}

func TestABoundaryIsKeptAndPermissionsAreNot(t *testing.T) {
	t.Parallel()
	project, data := t.TempDir(), t.TempDir()
	m, paired := pairWith(t, "--write", project, "--read", data, "--allow-host", "a.test", "--secret", "TOKEN=b.test", "--allow-sudo", "false")
	assert.Equal(t, len(paired.Sandbox.Grants), 2)

	daemon := m.connect("work")
	device := m.host.accept(t, daemon)
	assert.DeepEqual(t, device.Descriptor.Boundary, paired)
	assert.Check(t, !device.Offers(eip.ShellExec))
	summary := "sandbox; may write " + project + "; may read " + data + "; controlled network; may reach a.test, b.test; with the secrets TOKEN"
	daemon.Await(t, "only --reset-boundary")
	assert.Check(t, cmp.Contains(daemon.Stderr.String(), summary))
	_, err := device.Open(t.Context(), eip.Path(project))
	assert.NilError(t, err)
	stop(t, daemon)

	assert.Check(t, !strings.Contains(m.saved("boundary.json"), "the-value"))
	icmd.RunCommand(rig.Binary(), "hosts", "--state-dir", m.state).Assert(t, icmd.Expected{Out: summary})
	icmd.RunCommand(rig.Binary(), "log", "--state-dir", m.state).Assert(t, icmd.Expected{Out: "serving the Host work (http://"}).
		Assert(t, icmd.Expected{Out: "  may reach a.test"})
	// The same boundary may be spelled again, in any order.
	assert.DeepEqual(t, m.start("work", "--read", data, "--write", project, "--allow-host", "a.test").Boundary, paired)
}

func TestNothingButItsFlagWidensASavedBoundary(t *testing.T) {
	t.Parallel()
	project, other := t.TempDir(), t.TempDir()
	m, paired := pairWith(t, "--read", project, "--allow-host", "a.test", "--allow-sudo", "false")
	open := fs.NewFile(t, "open", fs.WithContent(`{"sandbox": {"mode": "disabled"}}`)).Path()
	before := m.saved("boundary.json")
	for _, attempt := range [][]string{
		{"--config", open}, {"--write", project}, {"--read", project, "--read", other}, {"--view", "developer"}, {"--env", "TOKEN"},
		{"--allow-host", "*"}, {"--allow-private", "10.0.0.0/8"}, {"--tunnel", "a.test"}, {"--secret", "TOKEN=a.test"}, {"--allow-sudo", "true"},
		{"A13N_ENVD_EGRESS_MODE=inherit"}, {`A13N_ENVD_CONFIG_JSON={"execution": {"allow_sudo": null}}`},
	} {
		tried := *m.machine
		if strings.HasPrefix(attempt[0], "A13N") {
			tried.variables, attempt = attempt, nil
		}
		failure(t, tried.connect(append(attempt, "work")...), `is not within the boundary saved for "work"`, "--reset-boundary and give again all")
		assert.Equal(t, m.saved("boundary.json"), before)
	}
	assert.DeepEqual(t, m.start("work").Boundary, paired)

	m.start("work", "--reset-boundary", "--write", other)
	replaced := m.start("work").Boundary
	assert.DeepEqual(t, replaced.Sandbox.Grants, []eip.Grant{{Path: eip.Path(other), Access: eip.ReadWrite}})
	assert.Equal(t, replaced.Egress, eip.EgressInherit)
	m.start("work", "--reset-boundary")
	assert.Equal(t, m.start("work").Boundary.Sandbox.Mode, eip.SandboxDisabled)
}

func TestAGrantThatALinkLeadsElsewhereStopsTheStart(t *testing.T) {
	t.Parallel()
	root := fs.NewDir(t, "root", fs.WithDir("project", fs.WithDir("out")), fs.WithDir("data"), fs.WithDir("secret"), fs.WithSymlink("link", "data"))
	m, paired := pairWith(t, "--write", root.Join("project", "out"), "--read", root.Join("link"))
	assert.DeepEqual(t, m.start("work").Boundary, paired)
	for _, grant := range []string{root.Join("project", "out"), root.Join("link")} {
		assert.NilError(t, os.Rename(grant, root.Join("aside")))
		assert.NilError(t, os.Symlink(root.Join("secret"), grant))
		failure(t, m.connect("work"), "has since become a way to", "--reset-boundary")
		assert.NilError(t, os.Remove(grant))
		assert.NilError(t, os.Rename(root.Join("aside"), grant))
	}
	assert.DeepEqual(t, m.start("work").Boundary, paired)
}

func TestAStartFromElsewhereWorksInTheGrantAndKeepsItsAlias(t *testing.T) {
	t.Parallel()
	project, data := t.TempDir(), t.TempDir()
	m, _ := pairWith(t, "--read", data, "--write", project)
	assert.Equal(t, m.start("work").DefaultWorkingDirectory, eip.Path(project))
	assert.Equal(t, m.start("work", "--default-working-directory", data).DefaultWorkingDirectory, eip.Path(data))
	url := regexp.MustCompile(`http://[^"]+`).FindString(m.saved("host.json"))
	failure(t, m.connect(url), `is saved as "work", with a boundary`)
}

func TestASavedBoundaryIsNarrowedWithNoFlag(t *testing.T) {
	t.Parallel()
	project := fs.NewDir(t, "project", fs.WithFile("a", ""), fs.WithFile("b", ""))
	m, _ := pairWith(t, "--allow-host", "a.test")
	m.start("work", "--write", project.Path(), "--hide", project.Join("a"))
	m.start("work", "--egress-mode", "deny", "--hide", project.Join("b"))
	narrowed := m.start("work").Boundary
	assert.Check(t, narrowed.Egress == eip.EgressDeny && len(narrowed.Sandbox.Grants) == 1, "%+v", narrowed)
	icmd.RunCommand(rig.Binary(), "hosts", "--state-dir", m.state).Assert(t, icmd.Expected{
		Out: "hides " + project.Join("a") + ", " + project.Join("b") + "; no network\n",
	})
}

func TestASavedBoundaryThatCannotBeUnderstoodStopsTheStart(t *testing.T) {
	t.Parallel()
	m, _ := pairWith(t)
	for content, phrase := range map[string]string{
		``:                              "cannot be used",
		`{}`:                            `needs a "version"`,
		`{"version": 2, "settings": 1}`: "needs a newer a13n-envd",
		`{"version": 1, "settings": {"sandbox.new": true}}`:  `"sandbox.new", which this release does not know`,
		`{"version": 1, "settings": {"egress.mode": "no"}}`:  "must be inherit, deny or controlled",
		`{"version": 1, "settings": {"full_control": true}}`: "not part of a boundary",
	} {
		assert.NilError(t, os.WriteFile(m.boundaryFile(), []byte(content), 0o600))
		failure(t, m.connect("work"), phrase, "--reset-boundary")
	}
	m.start("work", "--reset-boundary")
}

// Every later release must open this sample of version 1.
func TestTheSampleBoundaryIsRestored(t *testing.T) {
	t.Parallel()
	m, _ := pairWith(t)
	root := fs.NewDir(t, "sample", fs.WithDir("project", fs.WithFile(".env", "")), fs.WithDir("data"))
	sample := string(read(t, "../audit/testdata/version1/instances/default/hosts/work/boundary.json"))
	sample = strings.NewReplacer("/home/me", root.Path(), "/srv", root.Path()).Replace(sample)
	assert.NilError(t, os.WriteFile(m.boundaryFile(), []byte(sample), 0o600))
	m.variables = []string{"GITHUB_TOKEN=the-value-of-the-token", "HOME=" + t.TempDir()}
	daemon := m.connect("work")
	restored := m.host.accept(t, daemon).Descriptor.Boundary
	daemon.Await(t, "controlled network")
	stop(t, daemon)
	assert.Check(t, restored.PrivilegeGainBlocked && len(restored.Sandbox.Grants) == 2, "%+v", restored)
	assert.Equal(t, m.saved("boundary.json"), sample)
}
