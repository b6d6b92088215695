// Package tools tests the operator's commands, cp, check, hosts and run --url, against a real HTTP device.
package tools

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/fs"
	"gotest.tools/v3/icmd"

	"a13n-envd/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func envd(dir string, args ...string) icmd.Cmd {
	return icmd.Cmd{Command: append([]string{rig.Binary()}, args...), Dir: dir, Env: rig.Environ(), Timeout: rig.Timeout}
}

// device is an HTTP daemon, and a local folder to work from.
type device struct {
	*rig.Daemon
	url, here string
}

func newDevice(t *testing.T, configs ...rig.Config) *device {
	t.Parallel()
	d := rig.Stdio().Prepare(t, configs...)
	d.ListenHTTP(t, "A13N_ENVD_HTTP_PLAINTEXT_SCOPE=loopback")
	return &device{Daemon: d, url: rig.Background(t, d.Cmd).URL(t), here: t.TempDir()}
}

func (d *device) tool(name string, args ...string) icmd.Cmd {
	return envd(d.here, slices.Concat([]string{name, "--url", d.url, "--credential-file", filepath.Join(d.Root, "credential")}, args)...)
}

func (d *device) run(name string, args ...string) *icmd.Result {
	return icmd.RunCmd(d.tool(name, args...))
}

func failure(message string) icmd.Expected { return icmd.Expected{ExitCode: 1, Err: message} }

func TestCpCopiesATreeThereAndBack(t *testing.T) {
	d := newDevice(t, rig.Limits(rig.Config{"max_concurrent_file_transfers": 3}))
	tree := func(ops ...fs.PathOp) []fs.PathOp {
		return append(ops, fs.MatchAnyFileMode,
			fs.WithFile(".hidden", "", fs.MatchAnyFileMode), fs.WithDir("empty", fs.MatchAnyFileMode),
			fs.WithDir("深 dir", fs.MatchAnyFileMode, fs.WithFile("large", string(rig.Pattern(3<<20)), fs.MatchAnyFileMode)))
	}
	source := fs.NewDir(t, "project", tree()...)

	d.run("cp", source.Path(), ":copy").Assert(t, icmd.Expected{Err: "copied 2 of 2 files"})
	assert.Assert(t, fs.Equal(filepath.Join(d.Dir, "copy"), fs.Expected(t, tree()...)))
	d.run("cp", ":copy", ".").Assert(t, icmd.Success)
	assert.Assert(t, fs.Equal(filepath.Join(d.here, "copy"), fs.Expected(t, tree()...)))

	assert.NilError(t, os.WriteFile(filepath.Join(d.Dir, "copy", "added"), []byte("new"), 0o644))
	d.run("cp", ":copy/.", "copy").Assert(t, icmd.Success)
	assert.Assert(t, fs.Equal(filepath.Join(d.here, "copy"), fs.Expected(t, tree(fs.WithFile("added", "new", fs.MatchAnyFileMode))...)))
}

func TestCpSaysWhatWentWrongAndGoesOn(t *testing.T) {
	d := newDevice(t, rig.Limits(rig.Config{"max_file_bytes": 10}))
	source := fs.NewDir(t, "project", fs.WithFile("small", "ok"), fs.WithFile("large", "more than ten bytes"))
	result := d.run("cp", source.Path(), ":copy").Assert(t, failure("max_file_bytes"))
	assert.Assert(t, strings.Contains(result.Stderr(), "copied 1 of 2 files"))

	d.run("cp", "a", "b").Assert(t, failure(`leading ":"`))
	d.run("cp", "", ":").Assert(t, failure("a path is empty"))
	d.run("cp", ":missing", ":copy/small", ".").Assert(t, failure("missing"))
	assert.Assert(t, fs.Equal(d.here, fs.Expected(t, fs.MatchAnyFileMode, fs.WithFile("small", "ok", fs.MatchAnyFileMode))))
	d.run("cp", "small", ":nowhere/.").Assert(t, failure("nowhere does not exist"))
	d.run("cp", "small", ":nowhere/").Assert(t, failure("nowhere does not exist"))
	d.run("cp", ":copy", "made/").Assert(t, icmd.Success)
	d.run("cp", ":copy", "made/small/").Assert(t, failure("small is not a folder"))
	d.run("cp", "small", source.Join("small"), ":").Assert(t, failure("would both become"))
	d.run("cp", ":copy/small", ":copy/small", "nowhere").Assert(t, failure("nowhere does not exist"))
}

func TestRunOnADevice(t *testing.T) {
	d := newDevice(t, rig.Limits(rig.Config{"max_request_bytes": 1 << 20, "max_output_bytes_per_stream": 4 << 20}))
	probe := string(rig.Path(rig.ProbePath()))
	assert.NilError(t, os.Mkdir(filepath.Join(d.Dir, "sub"), 0o755))
	cmd := d.tool("run", "-C", "sub", "--", probe, "cat", "cwd", "exit=3")
	icmd.RunCmd(cmd, icmd.WithStdin(strings.NewReader("typed "))).Assert(t, icmd.Expected{ExitCode: 3, Out: "typed " + filepath.Join(d.Dir, "sub")})

	// This is more than the device's limits allow a Host, in both directions.
	sent := string(rig.Pattern(5 << 20))
	echoed := icmd.RunCmd(d.tool("run", probe, "cat"), icmd.WithStdin(strings.NewReader(sent)))
	assert.Assert(t, echoed.ExitCode == 0 && echoed.Stdout() == sent, echoed.Stderr())
	d.run("run", "--egress-mode", "deny", probe).Assert(t, icmd.Expected{ExitCode: 125, Err: "--egress-mode cannot be used with --url"})
}

type report struct {
	OK          bool
	Problem     string
	Device      struct{ ID string }
	RoundTripMS *float64 `json:"round_trip_ms"`
	Settings    []struct{ Name, Value, Layer string }
	Methods     []string
	Kernel      []struct{ Name string }
}

func decode[T any](t *testing.T, result *icmd.Result) (value T) {
	t.Helper()
	assert.NilError(t, json.Unmarshal([]byte(result.Stdout()), &value), result.Combined())
	return value
}

func TestCheckADevice(t *testing.T) {
	d := newDevice(t)
	d.run("check").Assert(t, icmd.Expected{Out: "ok: the device answers"})
	found := decode[report](t, d.run("check", "--json").Assert(t, icmd.Success))
	assert.Assert(t, found.OK && found.Device.ID == "device-test" && found.RoundTripMS != nil && slices.Contains(found.Methods, "shell.exec"))

	d.SaveCredential(t, "a-wrong-secret")
	refused := d.run("check", "--json").Assert(t, failure("refused the credential"))
	assert.Assert(t, !decode[report](t, refused).OK && !strings.Contains(refused.Combined(), "a-wrong-secret"))
}

func TestADeviceOutOfReachIsExplained(t *testing.T) {
	t.Parallel()
	secure := httptest.NewTLSServer(http.NotFoundHandler())
	defer secure.Close()
	dir := fs.NewDir(t, "reach", fs.WithFile("token", "a-secret"))
	check := func(url, credentialFile string) *icmd.Result {
		return icmd.RunCmd(envd(dir.Path(), "check", "--url", url, "--credential-file", credentialFile))
	}
	check(secure.URL, "token").Assert(t, failure("--ca-file"))
	check("http://"+secure.Listener.Addr().String(), "token").Assert(t, failure("https://"))
	mistaken := check(secure.URL, "a-secret").Assert(t, failure("cannot read the credential file"))
	assert.Assert(t, !strings.Contains(mistaken.Combined(), "a-secret"), mistaken.Combined())
	icmd.RunCmd(envd(dir.Path(), "run", "--url", "", rig.ProbePath())).Assert(t, icmd.Expected{ExitCode: 125, Err: "--url is empty"})
}

func TestCheckAConfigurationChangesNothing(t *testing.T) {
	t.Parallel()
	dir := fs.NewDir(t, "check", fs.WithFile("good.json", `{"name":"file","idle_timeout_ms":60000}`), fs.WithFile("bad.json", `{"ful_control":true}`))
	check := func(args ...string) *icmd.Result {
		cmd := envd(dir.Path(), append([]string{"check"}, args...)...)
		cmd.Env = append(cmd.Env, "A13N_ENVD_RUNTIME_DIR="+dir.Join("run"))
		return icmd.RunCmd(cmd)
	}
	found := decode[report](t, check("--config", "good.json", "--name", "flag", "--json").Assert(t, icmd.Success))
	layers := map[string]string{}
	for _, setting := range found.Settings {
		layers[setting.Name] = setting.Layer
	}
	assert.Assert(t, layers["name"] == "--name" && strings.Contains(layers["idle_timeout_ms"], "good.json"), layers)
	assert.Assert(t, len(found.Kernel) > 0 && slices.Contains(found.Methods, "file.stat") && !slices.Contains(found.Methods, "shell.exec"))
	check("--config", "bad.json").Assert(t, failure("full_control"))

	entries, err := os.ReadDir(dir.Path())
	assert.NilError(t, err)
	assert.Equal(t, len(entries), 2)
}

func TestHostsListsWhatIsSavedAndNoCredential(t *testing.T) {
	t.Parallel()
	secret := strings.Repeat("ab", 32)
	host := func(alias, record string) fs.PathOp {
		return fs.WithDir(alias, fs.WithFile("host.json", record), fs.WithFile("credential", secret))
	}
	root := fs.NewDir(t, "state", fs.WithDir("instances", fs.WithDir("default", fs.WithDir("hosts",
		host("home", `{"url":"https://home.example/"}`), host("torn", `{`),
		host("work", `{"url":"https://work.example/","registration":{"resource_id":"d","websocket_url":"/ws"}}`)))))
	listed := icmd.RunCmd(envd("", "hosts", "--state-dir", root.Path())).Assert(t, icmd.Expected{Out: "https://work.example/"})
	assert.Assert(t, !strings.Contains(listed.Combined(), secret))

	hosts := decode[[]struct {
		Host, Problem   string
		Paired, Running bool
	}](t, icmd.RunCmd(envd("", "hosts", "--json", "--state-dir", root.Path())))
	assert.Assert(t, len(hosts) == 3 && !hosts[0].Paired && hosts[1].Problem != "" && hosts[2].Paired && !hosts[2].Running, hosts)
	icmd.RunCmd(envd("", "hosts", "--state-dir", root.Join("none"))).Assert(t, icmd.Expected{Err: "a13n-envd connect URL"})
}

func TestEveryCommandHasAnExampleAndCompletion(t *testing.T) {
	t.Parallel()
	completions := icmd.RunCmd(envd("", "__complete", "")).Assert(t, icmd.Success).Stdout()
	for _, command := range []string{"run", "connect", "cp", "check", "hosts", "version", "completion"} {
		assert.Assert(t, strings.Contains(completions, command+"\t"), command)
		icmd.RunCmd(envd("", command, "--help")).Assert(t, icmd.Expected{Out: "Examples:\n"})
	}
	icmd.RunCmd(envd("", "completion", "bash")).Assert(t, icmd.Expected{Out: "a13n-envd"})
}

func TestHelpShowsEachCommandsOwnDefaults(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ command, flag, value string }{
		{"run", "log-level", "warn"}, {"run", "view", "developer"}, {"run", "egress-mode", "inherit"},
		{"mcp", "egress-mode", "deny"}, {"connect", "log-level", "info"}, {"connect", "view", "bare"},
	} {
		help := icmd.RunCmd(envd("", c.command, "--help")).Assert(t, icmd.Success).Stdout()
		_, rest, _ := strings.Cut(help, "    --"+c.flag+" ")
		line, _, _ := strings.Cut(rest, "\n")
		assert.Check(t, strings.HasSuffix(line, "(default "+c.value+")"), "%s --%s: %s", c.command, c.flag, line)
	}
}

func TestRunSaysWhenAWordNeedsAShell(t *testing.T) {
	t.Parallel()
	for word, hint := range map[string]string{"ls | wc": "put sh -c before", "DEBUG=1": "put env before"} {
		icmd.RunCmd(envd(t.TempDir(), "run", "--", word)).Assert(t, icmd.Expected{ExitCode: 127, Err: hint})
	}
}
