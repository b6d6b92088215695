//go:build linux

package egress

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/fs"
	"gotest.tools/v3/icmd"
	"gotest.tools/v3/poll"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

func TestUpdatesReachDescriptorsAndLaterCommands(t *testing.T) {
	host := newHost(t, "api").Start(t, tellToken())
	rig.NeedProgram(t, "curl")
	s := open(t, rig.Stdio().Start(t, controlled()), &eip.EgressPolicy{Destinations: eip.Destinations{Mode: eip.DestinationsAllowlist}})
	assert.Assert(t, cmp.Contains(s.Descriptor.AvailableMethods, "egress.update"))
	fetch := `curl -s -u ":$TOKEN" ` + host.URL("/") + ` || echo "curl: $?"`
	assert.Equal(t, s.sh("%s", fetch), "curl: 6")

	wanted := policyFor(host)
	change := eip.EgressUpdateParams{ExpectedRevision: 1, Destinations: &wanted.Destinations, SetSecrets: wanted.Secrets}
	status := rig.Must(t, s, eip.EgressUpdate, change).Egress
	assert.Equal(t, status.Revision, uint64(2))
	assert.DeepEqual(t, *rig.Must(t, s, eip.EnvironmentDescribe, eip.ContextParams{}).Descriptor.Egress, status)
	assert.Equal(t, s.sh("%s", fetch), "you sent "+status.Secrets[0].Sentinel)
	rig.Refused(t, s, eip.EgressUpdate, change, eip.Conflict)

	rig.Must(t, s, eip.EgressUpdate, eip.EgressUpdateParams{ExpectedRevision: 2, RemoveSecrets: []string{"TOKEN"}})
	assert.Equal(t, s.sh(`echo "${TOKEN-unset}"`), "unset")
	assert.Assert(t, cmp.Contains(s.daemon.Stderr.String(), fmt.Sprintf("session=%s host=%s port=dns reason=not_allowed", s.ID(), host.Name)))
}

func TestAnInvalidPolicyNamesItsField(t *testing.T) {
	policy := policyFor(newHost(t, "api"))
	policy.Secrets[0].Value += "\n"
	_, err := rig.Stdio().Start(t, controlled()).OpenWith(t.Context(), eip.SessionOpenParams{Egress: policy})
	assert.ErrorIs(t, err, eip.InvalidParams)
	failure, _ := errors.AsType[*eip.Error](err)
	assert.Assert(t, failure.Data.Field == "egress.secrets.0.value" && !strings.Contains(failure.Message, token), failure)
}

func TestOnlySomeVariablesMayBeOverridden(t *testing.T) {
	s := start(t, newHost(t, "api"))
	for name, fixed := range map[string]bool{"TOKEN": true, "SSL_CERT_FILE": true, "NODE_EXTRA_CA_CERTS": true, "GIT_SSL_CAINFO": false} {
		request := client.Script("true")
		request.Environment.Set = map[string]string{name: "other"}
		_, err := s.Exec(t.Context(), request)
		assert.Equal(t, errors.Is(err, eip.InvalidParams), fixed, name)
	}
}

func TestASandboxedSessionIsControlledToo(t *testing.T) {
	host := newHost(t, "api").Start(t, tellToken())
	rig.NeedProgram(t, "curl")
	rig.NeedProgram(t, "getent")
	dir := rig.TempDir(t)
	s := open(t, rig.Stdio().Start(t, controlled(), rig.Config{
		"default_working_directory": dir, "sandbox": rig.Config{"mode": "restricted", "grants": []rig.Config{{"path": dir, "access": "read_write"}}},
	}), policyFor(host))
	assert.Equal(t, s.sh(`curl -sS -u ":$TOKEN" %s`, host.URL("/")), "you sent "+s.sentinel())
	assert.Assert(t, cmp.Contains(s.sh("getent ahostsv4 %s", host.Name), "198.19.0.1"))
}

func TestClosingASessionEndsItsTrafficAndFreesAllItHeld(t *testing.T) {
	arrived, ended := make(chan struct{}), make(chan struct{})
	host := newHost(t, "api").Start(t, func(_ http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		<-r.Context().Done()
		ended <- struct{}{}
	})
	rig.NeedProgram(t, "curl")
	d := rig.Stdio().Start(t, controlled())
	sockets := func() (count int) {
		for _, descriptor := range must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", d.Cmd.Process.Pid))) {
			if target, _ := os.Readlink(descriptor); strings.HasPrefix(target, "socket:") {
				count++
			}
		}
		return count
	}
	before := sockets()
	authorities := map[string]bool{}
	for range 3 {
		s := open(t, d, policyFor(host))
		authorities[s.sh(`head -5 "$SSL_CERT_FILE"`)] = true
		must(s.Start(t.Context(), client.Program("curl", host.URL("/"))))
		<-arrived
		assert.NilError(t, s.Close(t.Context()))
		<-ended
	}
	assert.Equal(t, len(authorities), 3)
	if os.Geteuid() != 0 {
		// Only root may look into the daemon.
		return
	}
	poll.WaitOn(t, func(poll.LogT) poll.Result {
		if sockets() > before {
			return poll.Continue("the daemon still has a socket of a session")
		}
		return poll.Success()
	}, poll.WithDelay(5*time.Millisecond))
}

func TestStartUpNeedsCertificates(t *testing.T) {
	newHost(t, "api")
	empty := fs.NewFile(t, "bundle").Path()
	icmd.RunCmd(icmd.Command(rig.Binary(), "run", "--allow-host", "a.test", "--", "true"), icmd.WithEnv("SSL_CERT_FILE="+empty)).
		Assert(t, icmd.Expected{ExitCode: 125, Err: "the CA bundle " + empty + " holds no PEM certificate"})
}

func TestABuildWithoutTheModuleStillDenies(t *testing.T) {
	host := newHost(t, "api").Start(t, tellToken())
	rig.NeedProgram(t, "go")
	rig.NeedProgram(t, "curl")
	trimmed := filepath.Join(t.TempDir(), "a13n-envd")
	build := exec.Command("go", "build", "-tags", "noegress", "-o", trimmed, "a13n-envd/cmd/a13n-envd")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	assert.NilError(t, err, string(output))
	icmd.RunCommand(trimmed, "run", "--egress-mode", "controlled", "--", "true").Assert(t, icmd.Expected{ExitCode: 125, Err: "noegress"})
	icmd.RunCommand(trimmed, "run", "--tunnel", "a.test", "--", "true").Assert(t, icmd.Expected{ExitCode: 125, Err: "--tunnel needs a module"})
	icmd.RunCommand(trimmed, "run", "--egress-mode", "deny", "--", "curl", "http://"+host.At(80)).Assert(t, icmd.Expected{ExitCode: 7})
}
