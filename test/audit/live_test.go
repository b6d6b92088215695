package audit

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/icmd"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/modules/audit/story"
	"a13n-envd/test/rig"
)

// listed is a daemon as ps has it.
type listed struct {
	PID      int
	Trail    string
	Trouble  string `json:"trail_trouble"`
	Sessions []struct {
		ID       eip.ID
		Commands []struct{ Words []string }
	}
}

func find(t *testing.T, d *rig.Daemon) *listed {
	t.Helper()
	var all []*listed
	assert.NilError(t, json.Unmarshal([]byte(tool("ps", "--json").Assert(t, icmd.Success).Stdout()), &all))
	for _, one := range all {
		if one.PID == d.Cmd.Process.Pid {
			return one
		}
	}
	return nil
}

func described(t *testing.T, d *rig.Daemon) (found *listed) {
	t.Helper()
	rig.Eventually(t, "ps lists the daemon", func() bool {
		found = find(t, d)
		return found != nil
	})
	return found
}

func TestPsShowsASessionAndKillEndsThatOneAlone(t *testing.T) {
	rig.Each(t, func(t *testing.T, mode rig.Mode) {
		d := mode.Start(t)
		doomed, spared := d.Session(t), d.Session(t)
		for _, s := range []*client.Session{doomed, spared} {
			_, err := s.Start(t.Context(), rig.Probe("hang"))
			assert.NilError(t, err)
		}
		_, err := doomed.Exec(t.Context(), rig.Probe("exit=0"))
		assert.NilError(t, err)
		sessions := described(t, d).Sessions
		assert.Assert(t, len(sessions) == 2 && len(sessions[0].Commands) == 1 && len(sessions[1].Commands) == 1, "%+v", sessions)
		assert.Equal(t, sessions[0].Commands[0].Words[1], "hang")
		short := story.ShortID(string(doomed.ID()))
		assert.Check(t, cmp.Regexp(`session `+short+`, opened .*\n.* network\n.* \$ .* hang\n`, tool("ps").Stdout()))

		tool("kill", strconv.Itoa(d.Cmd.Process.Pid)).Assert(t, icmd.Expected{ExitCode: 1, Err: "is a daemon's pid"})
		tool("kill", short).Assert(t, icmd.Success)
		sessions = described(t, d).Sessions
		assert.Assert(t, len(sessions) == 1 && sessions[0].ID == spared.ID() && len(sessions[0].Commands) == 1, "%+v", sessions)
		rig.Refused(t, doomed, eip.SessionKeepalive, eip.Empty{}, eip.NotInitialized)
		rig.Must(t, spared, eip.SessionKeepalive, eip.Empty{})
		tool("kill", short).Assert(t, icmd.Expected{ExitCode: 1, Err: "no daemon of this account has a session"})
	})
}

func TestAKillIsRecorded(t *testing.T) {
	t.Parallel()
	d := rig.Stdio().Start(t, audited)
	// Wine gives a daemon's first caller the instance that only reserves its pipe's name, and that never answers.
	described(t, d)
	tool("kill", string(d.Session(t).ID())).Assert(t, icmd.Success)
	rig.Eventually(t, "the trail says why", func() bool { return strings.Contains(logOf(t, d), "the device's owner killed it") })
}

func TestAKilledRunSaysSoAndPsNamesIt(t *testing.T) {
	t.Parallel()
	// kill ends the session of a daemon once its command is running.
	kill := func(t *testing.T, d *rig.Daemon) {
		var session eip.ID
		rig.Eventually(t, "the command runs", func() bool {
			if found := find(t, d); found != nil && len(found.Sessions) == 1 && len(found.Sessions[0].Commands) == 1 {
				session = found.Sessions[0].ID
			}
			return session != ""
		})
		assert.Check(t, cmp.Regexp(story.ShortID(string(session))+`, opened .* by "a13n-envd run `, tool("ps").Stdout()))
		tool("kill", string(session)).Assert(t, icmd.Success)
	}
	start := func(program string, flags ...string) *icmd.Result {
		words := slices.Concat([]string{rig.Binary(), "run"}, flags, []string{"--", program, "hang"})
		return icmd.StartCmd(icmd.Cmd{Command: words, Env: rig.Environ()})
	}
	t.Run("here", func(t *testing.T) {
		run := start(rig.ProbePath())
		kill(t, &rig.Daemon{Cmd: run.Cmd})
		icmd.WaitOnCmd(rig.Timeout, run).Assert(t, icmd.Expected{ExitCode: 125})
		assert.Equal(t, run.Stderr(), "a13n-envd failed: the session was ended: the device's owner killed it\n")
	})
	t.Run("on a device", func(t *testing.T) {
		d := rig.Stdio().Prepare(t)
		d.ListenHTTP(t, "A13N_ENVD_HTTP_PLAINTEXT_SCOPE=loopback")
		run := start(string(rig.Path(rig.ProbePath())), "--url", rig.Background(t, d.Cmd).URL(t), "--credential-file", d.SaveCredential(t, rig.Credential))
		kill(t, d)
		icmd.WaitOnCmd(rig.Timeout, run).Assert(t, icmd.Expected{ExitCode: 125})
		assert.Check(t, cmp.Regexp(`^a13n-envd failed: the session was ended on the device: its owner killed it.*\n$`, run.Stderr()))
	})
}
