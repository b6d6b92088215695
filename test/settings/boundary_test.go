package settings

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"a13n-envd/internal/config"
	"a13n-envd/internal/sandbox"
	"a13n-envd/test/rig"
)

const overlapMarker = "Sandbox grant overlaps a protected path"

// restricted returns a restricted sandbox. A path that ends in "!" is writable.
func restricted(paths ...string) string {
	grants := make([]string, len(paths))
	for i, path := range paths {
		access := "read_only"
		if strings.HasSuffix(path, "!") {
			access = "read_write"
		}
		grants[i] = fmt.Sprintf(`{"path":%q,"access":%q}`, strings.TrimSuffix(path, "!"), access)
	}
	return `{"sandbox":{"mode":"restricted","full_disk_read":false,"grants":[` + strings.Join(grants, ",") + `]}}`
}

func TestCombinationsOfEachSystem(t *testing.T) {
	f := newFolder(t)
	for name, want := range map[string][]string{
		"linux":   {"inherit", "deny", "controlled", "sandbox+inherit", "sandbox+deny", "sandbox+controlled"},
		"macos":   {"inherit", "sandbox+inherit", "sandbox+deny"},
		"windows": {"inherit"},
	} {
		var accepted []string
		for _, document := range []struct{ label, json string }{{"", "{}"}, {"sandbox+", restricted()}} {
			for _, mode := range []string{sandbox.EgressInherit, sandbox.EgressDeny, sandbox.EgressControlled} {
				if _, err := f.load(t, start{system: system{name: name}, json: document.json, args: []string{"--egress-mode", mode}}); err == nil {
					accepted = append(accepted, document.label+mode)
				}
			}
		}
		assert.Check(t, cmp.DeepEqual(accepted, want), name)
	}
}

func TestBadBoundaries(t *testing.T) {
	ids := []string{"--execution-uid=5", "--execution-gid=6"}
	f := newFolder(t, "a/", "file")
	f.checkRefusals(t, refusals{
		"execution.uid = 0 (from --execution-uid) needs execution.gid as well": args("--execution-uid=0"),
		"execution.gid = 0 (from --execution-gid) needs execution.uid as well": args("--execution-gid=0"),
		"needs root: the daemon runs as 5:5":                                   {system: linux(5, 5), args: ids},
		"execution.uid = 5 (from --execution-uid) is supported only on Linux":  {system: system{name: "macos"}, args: ids},
		"allow_sudo = false (from FILE) is supported only on Linux":            {system: system{name: "windows"}, file: `{"execution":{"allow_sudo":false}}`},
		`cannot be combined with egress.mode = "deny"`:                         args("--computer-use=1", "--egress-mode=deny"),
		`cannot be combined with sandbox.mode = "restricted" (from --own)`:     {override: restricted(), env: []string{"COMPUTER_USE=1"}},
		`sandbox (from FILE) needs the key "mode"`:                             {file: `{"sandbox":{"grants":[]}}`, json: restricted()},
		`sandbox (from FILE) needs the key "grants"`:                           {file: `{"sandbox":{"mode":"restricted"}}`, json: restricted()},
		"sandbox.grants (from FILE) needs the mode restricted":                 {file: `{"sandbox":{"mode":"disabled","grants":[]}}`, json: restricted()},
		"cannot be laid over sandbox.grants = [] (from FILE)":                  {file: restricted(), json: `{"sandbox":{"mode":"disabled"}}`},
		"sandbox.full_disk_read = true (from FILE) is not supported":           {file: strings.Replace(restricted(), "false", "true", 1)},
		`sandbox.grants[1] (from FILE) names "@/missing"`:                      {file: restricted("@/a", "@/missing")},
		`sandbox.hide[0] (from --hide) names "@/missing"`:                      args("--write=@/a", "--hide=@/missing"),
		`that would hide all of the grant "@/a"`:                               args("--write=@/a", "--hide=@/a"),
		"needs a sandbox or an egress mode":                                    args("--hide=@/file"),
		"names A13N_ENVD_NAME, which is reserved":                              args("--env=A13N_ENVD_NAME=x"),
		"must start with a name":                                               args("--env==x"),
		`has "@/a" both as read_only and as read_write`:                        {file: restricted("@/a", "@/a/!", "@/a")},
	})
	f.mustLoad(t, start{system: linux(5, 6), args: ids})
}

func TestGrantsAreResolvedAndSortedByBytes(t *testing.T) {
	f := newFolder(t, "app/.git/", "app-2/", "run-2/")
	f.link(t, "link", "app")
	c := f.mustLoad(t, start{file: restricted("@/run-2", "@/app/.git", "@/link!", "@/app-2", "@/app!")})
	assert.DeepEqual(t, c.Sandbox.Grants, []sandbox.Grant{
		{Path: f.path("app"), Writable: true}, {Path: f.path("app-2")}, {Path: f.path("app/.git")}, {Path: f.path("run-2")},
	})
	assert.Assert(t, c.Sandbox.Restricted)
}

func TestGrantsMayNotOverlapTheDaemonsFiles(t *testing.T) {
	f := newFolder(t, "run/inner/", "run.state/", "home/project/", "home/.a13n-envd/", "keys/key", "certs/cert", "tokens/token", "links/", "hops/", "real/")
	f.link(t, "hops/token", "../tokens/token")
	f.link(t, "links/token", "@/hops/token")
	f.link(t, "alias", "real")
	https := []string{
		"TRANSPORT=http", "HTTP_BIND=127.0.0.1:0", "HTTP_CREDENTIAL_FILE=@/links/token",
		"HTTP_TLS_KEY_FILE=@/keys/key", "HTTP_TLS_CERT_FILE=@/certs/cert",
	}
	for _, grant := range []string{"@/.", "@/run", "@/run/inner", "@/run.state", "@/home/.a13n-envd", "@/keys", "@/links", "@/hops", "@/tokens"} {
		assert.Check(t, cmp.Contains(f.refusal(t, start{json: restricted(grant), env: https}), overlapMarker), grant)
	}
	f.mustLoad(t, start{json: restricted("@/home", "@/home/project", "@/certs", "@/real"), env: https})

	f.write(t, "real/envd.json", "{}")
	for _, s := range []start{
		args("--config", "@/alias/envd.json"),
		env("RUNTIME_DIR=@/alias/not/yet"),
		{connect: true, env: []string{"STATE_DIR=@/real/root"}},
		{system: system{name: "macos"}, env: []string{"STATE_DIR=@/REAL/state"}},
	} {
		s.json = restricted("@/real")
		assert.Check(t, cmp.Contains(f.refusal(t, s), overlapMarker))
	}
}

func TestGrantsMayNotOverlapTheSystem(t *testing.T) {
	rig.NeedUnix(t)
	f := newFolder(t)
	for _, grant := range []string{"/", "/usr", "/usr/bin", "/bin", "/etc", "/etc/passwd!", "/dev"} {
		assert.Check(t, cmp.Contains(f.refusal(t, start{json: restricted(grant)}), overlapMarker), grant)
	}
	assert.Check(t, cmp.Contains(f.refusal(t, start{json: restricted("/usr/bin")}), "every sandbox can already read that"))
}

func TestHiddenPathsAddToProtectedOnes(t *testing.T) {
	f := newFolder(t)
	c, err := load(config.Input{
		Environ: []string{
			"HOME=" + f.path(""), "A13N_ENVD_RUNTIME_DIR=" + f.path("run"),
			"OTEL_EXPORTER_OTLP_METRICS_CLIENT_KEY=" + f.path("otel"), "OTEL_EXPORTER_OTLP_ENDPOINT=x",
		},
	}, linux(0, 0), f.path("saved"))
	assert.NilError(t, err)
	want := []string{f.path(".a13n-envd"), f.path("run"), f.path("run.state"), f.path("saved")}
	assert.DeepEqual(t, c.Sandbox.ProtectedPaths(), want)
	want = append(want, f.path(".a13n"), f.path("otel"))
	slices.Sort(want)
	assert.DeepEqual(t, c.Sandbox.HiddenPaths(), want)
}

func TestGrantFlagsAddToThoseOfAFile(t *testing.T) {
	f := newFolder(t, "app/.git/", "docs/", "out/")
	c := f.mustLoad(t, start{file: restricted("@/app!", "@/app/.git"), args: []string{"--read", "@/docs", "--write", "@/out"}})
	assert.DeepEqual(t, c.Sandbox.Grants, []sandbox.Grant{
		{Path: f.path("app"), Writable: true}, {Path: f.path("app/.git")}, {Path: f.path("docs")}, {Path: f.path("out"), Writable: true},
	})
	f.checkRefusals(t, refusals{
		`sandbox.grants[2] (from FILE and --read) names "@/missing"`: {file: restricted("@/app"), args: []string{"--read=@/docs", "--read=@/missing"}},
	})
	// Windows passes arguments as UTF-16.
	if runtime.GOOS != "windows" {
		f.checkRefusals(t, refusals{"--write was given text that is not UTF-8": args("--write=@/\xff")})
	}
}
