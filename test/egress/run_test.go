//go:build linux

package egress

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/fs"
	"gotest.tools/v3/icmd"

	"a13n-envd/modules/egress/authority"
	"a13n-envd/test/rig"
)

// run calls `a13n-envd run` with the token in its environment.
func run(t *testing.T, flags, script string) *icmd.Result {
	args := append(append([]string{"run"}, strings.Fields(flags)...), "--", "sh", "-c", script)
	result := icmd.RunCmd(icmd.Command(rig.Binary(), args...), icmd.Dir(t.TempDir()),
		icmd.WithEnv(append(rig.Environ(), rig.OwnCache(t), "TOKEN="+token, "SAVED="+token+"\n")...))
	assert.Assert(t, !strings.Contains(result.Combined(), token), "the output holds the secret")
	return result
}

func TestRunAllowsHostsAndHidesSecrets(t *testing.T) {
	host := newHost(t, "api").Start(t, tellToken())
	other := internet.NewHost("other").Start(t, tellToken())
	rig.NeedProgram(t, "curl")
	result := run(t, "--secret TOKEN="+host.Name, `curl -s -u ":$TOKEN" `+host.URL("/")+"; curl -s "+other.URL("/"))
	result.Assert(t, icmd.Expected{ExitCode: 6})
	assert.Equal(t, result.Stderr(), "a13n-envd: some network access was refused; to allow it, add: --allow-host "+other.Name+"\n")
	run(t, "--log-level info --allow-host a.test", "curl -s "+other.URL("/")).
		Assert(t, icmd.Expected{ExitCode: 6, Err: "host=" + other.Name + " port=dns reason=not_allowed"})
	assert.Assert(t, cmp.Regexp(`^you sent a13n_[0-9a-f]{8}_TOKEN$`, result.Stdout()))
	for _, hosts := range []string{"a.test," + other.Name, "*"} {
		run(t, "--allow-host "+hosts, "curl -sw '%{http_code}' "+other.URL("/")).Assert(t, icmd.Expected{Out: "401"})
	}
}

func TestRunWithNoHostsAllowsNothingAndWarnsOfNothing(t *testing.T) {
	host := newHost(t, "api").Start(t, tellToken())
	rig.NeedProgram(t, "curl")
	quiet := run(t, "--egress-mode controlled", "true").Assert(t, icmd.Success)
	assert.Equal(t, quiet.Combined(), "")
	run(t, "--egress-mode controlled", "curl -s "+host.URL("/")).Assert(t, icmd.Expected{ExitCode: 6, Err: "add: --allow-host " + host.Name})
}

func TestARemoteRunSendsItsOwnPolicyOrGetsTheOwners(t *testing.T) {
	host := newHost(t, "api").Start(t, tellToken())
	other := internet.NewHost("other").Start(t, tellToken())
	rig.NeedProgram(t, "curl")
	d := rig.HTTP().Prepare(t, rig.Config{"egress": rig.Config{"mode": "controlled", "allow_hosts": []string{host.Name}}})
	d.ListenHTTP(t, "A13N_ENVD_HTTP_PLAINTEXT_SCOPE=loopback")
	remote := "--url " + rig.Background(t, d.Cmd).URL(t) + " --credential-file " + d.SaveCredential(t, rig.Credential)
	run(t, remote, "curl -sw '%{http_code}' "+host.URL("/")).Assert(t, icmd.Expected{Out: "401"})
	run(t, remote+" --secret TOKEN="+host.Name, `curl -s -u ":$TOKEN" `+host.URL("/")).Assert(t, icmd.Expected{Out: "you sent a13n_"})
	run(t, remote+" --allow-host *", "curl -s "+other.URL("/")).Assert(t, icmd.Expected{ExitCode: 6,
		Err: "refused " + other.Name + ": the owner's policy does not allow this host (not_allowed)\n" +
			"a13n-envd: some network access was refused; to allow it, the policy needs: --allow-host " + other.Name + "\n"})
	run(t, remote+" --allow-host a.test/", "true").Assert(t, icmd.Expected{ExitCode: 125, Err: `--allow-host "a.test/" must be a host name`})
	run(t, remote+" --tunnel a.test", "true").Assert(t, icmd.Expected{ExitCode: 125, Err: "--tunnel cannot be used with"})
}

func TestRunSaysHowToTrustAPrivateCA(t *testing.T) {
	host := newHost(t, "api")
	rig.NeedProgram(t, "curl")
	host.Authority = must(authority.New("a company"))
	host.Start(t, tellToken())
	result := run(t, "--secret TOKEN="+host.Name, "curl -s "+host.URL("/"))
	assert.Check(t, cmp.Regexp(`^a13n-envd: refused `+host.Name+`:443: .* SSL_CERT_FILE \(upstream_tls\)\n$`, result.Stderr()))
	// Only a host with no secrets can be a tunnel.
	run(t, "--allow-host "+host.Name, "curl -s "+host.URL("/")).Assert(t, icmd.Expected{Err: "add: --tunnel " + host.Name})
}

func TestRunExplainsItsFlags(t *testing.T) {
	newHost(t, "api")
	for flags, message := range map[string]string{
		"--allow-host= --egress-mode inherit":    "is refused",
		"--allow-host https://a.test":            `--allow-host "https://a.test" must be a host name`,
		"--allow-host * --allow-host a.test":     "cannot be combined with other hosts",
		"--allow-host a.test --egress-mode deny": `--allow-host is refused, since egress.mode = "deny"`,
		"--secret " + token:                      "--secret takes a variable's name and its hosts",
		"--secret TOKEN=a.test," + token + "!":   "host 2 of --secret TOKEN must be a host name",
		"--secret ABSENT=a.test":                 "export it first",
		"--secret SAVED=a.test":                  "the value of SAVED has a control character",
		"--secret PATH=a.test":                   "--secret PATH names a variable that is reserved",
	} {
		run(t, flags, "true").Assert(t, icmd.Expected{ExitCode: 125, Err: message})
	}
}

// The secret is in the daemon's own environment here, and has been sent and echoed.
func TestNothingThatASessionCanReadHoldsTheSecret(t *testing.T) {
	host := newHost(t, "api").Start(t, tellToken())
	rig.NeedProgram(t, "curl")
	for _, flags := range []string{"", "--write ."} {
		result := run(t, flags+" --secret TOKEN="+host.Name, `curl -sv -u ":$TOKEN" `+host.URL("/")+` >trace 2>&1
			for process in /proc/[0-9]*; do
				cat $process/environ $process/cmdline
				grep ' rw' $process/maps | while IFS=' -' read -r from to rest; do
					dd if=$process/mem bs=4096 skip=$((0x$from / 4096)) count=$(((0x$to - 0x$from) / 4096)) | grep -ao 'sk-liv[e].*'
				done
				for file in $process/fd/*; do test -f $file && test $process != /proc/$$ && cat $file; done
			done 2>/dev/null
			find . /run /tmp /dev/shm /etc/resolv.conf -type f -exec cat {} + 2>/dev/null; true`)
		result.Assert(t, icmd.Expected{Out: "you sent a13n_"})
		assert.Assert(t, strings.Contains(result.Stdout(), "TOKEN=a13n_") && !strings.Contains(result.Stdout(), "PRIVATE KEY"))
	}
}

func TestANameInTheMachinesHostsFileIsReached(t *testing.T) {
	host := newHost(t, "pinned").Start(t, tellToken())
	rig.NeedProgram(t, "curl")
	internet.Point(host.Name)
	// newHost has locked this thread, so the other tests keep their file.
	assert.NilError(t, unix.Unshare(unix.CLONE_NEWNS))
	hosts := fs.NewFile(t, "hosts", fs.WithContent(host.Address.String()+" "+host.Name+"\n"), fs.WithMode(0o644))
	assert.NilError(t, unix.Mount(hosts.Path(), "/etc/hosts", "", unix.MS_BIND, ""))
	for _, flags := range []string{"", "--write ."} {
		run(t, flags+" --secret TOKEN="+host.Name, `curl -sS -u ":$TOKEN" `+host.URL("/")).Assert(t, icmd.Expected{Out: "you sent a13n_"})
	}
}

func TestConnectWithNoOwnersPolicySaysWhatAHostNeeds(t *testing.T) {
	newHost(t, "api")
	// Nothing listens there, so it ends after its start.
	icmd.RunCmd(icmd.Command(rig.Binary(), "connect", "http://127.0.0.1:9", "--egress-mode", "controlled"), icmd.Dir(t.TempDir()),
		icmd.WithEnv(append(rig.Environ(), "HOME="+t.TempDir(), "XDG_STATE_HOME="+t.TempDir())...),
	).Assert(t, icmd.Expected{ExitCode: 1, Err: "can open no session; give the device one of its own"})
}
