package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/test/rig"
)

// The pages run one after another, since they name fixed ports.
func TestExamples(t *testing.T) {
	for _, p := range manualPages(t) {
		if slices.ContainsFunc(p.blocks, func(b block) bool { return b.skip == "" }) {
			t.Run(filepath.Base(p.path), func(t *testing.T) { newMachine(t).follow(p) })
		}
	}
}

// follow does what a page shows, from top to bottom.
func (m *machine) follow(p page) {
	for _, b := range p.blocks {
		b.text = m.paths.Replace(b.text)
		switch {
		case b.skip != "":
		case b.file != "":
			assert.NilError(m.t, os.WriteFile(filepath.Join(m.project, b.file), []byte(b.text), 0o644))
		case b.language == "json":
			m.run(b, "A13N_ENVD_CONFIG_JSON='"+b.text+"' a13n-envd check")
		case b.language == "console":
			m.replay(b)
		default:
			m.run(b, b.text)
		}
	}
}

// replay runs the commands of a transcript, and compares what each prints. "$ " starts a command, and "> " continues it.
func (m *machine) replay(b block) {
	var commands, shown []string
	for line := range strings.Lines(b.text) {
		last := len(commands) - 1
		switch {
		case strings.HasPrefix(line, "$ "):
			commands, shown = append(commands, line[2:]), append(shown, "")
		case last < 0:
			m.t.Fatalf("%s does not start with a command", b.where)
		case strings.HasPrefix(line, "> ") && shown[last] == "":
			commands[last] += line[2:]
		default:
			shown[last] += line
		}
	}
	var script strings.Builder
	for _, command := range commands {
		script.WriteString(`printf '\0'; { ` + command + "} || exit\n")
	}
	printed := strings.Split(m.run(b, script.String()), "\x00")[1:]
	assert.Equal(m.t, len(printed), len(commands), "%s stopped early: %s", b.where, printed)
	for i := range commands {
		assert.Check(m.t, matches(shown[i], printed[i]), "%s: %sprinted:\n%s", b.where, commands[i], printed[i])
	}
}

// varying finds what differs from run to run: times, durations, session ids, sentinels and the width of columns.
var varying = regexp.MustCompile(`\b\d\d:\d\d:\d\d\b|\b[\d.]+ ?m?s\b|\b[0-9a-z]{6}-\d+\b|a13n_[0-9a-f]{8}`)

// matches reports whether a command printed what is shown, where "…" stands for any text, or any lines if it is alone.
func matches(shown, printed string) bool {
	steady := func(text string) string {
		return regexp.MustCompile(` +`).ReplaceAllString(varying.ReplaceAllString(text, "_"), " ")
	}
	pattern := regexp.MustCompile(`(?m)^…\n`).ReplaceAllString(regexp.QuoteMeta(steady(shown)), "(?:.*\n)*")
	return regexp.MustCompile("^" + strings.ReplaceAll(pattern, "…", ".*") + "$").MatchString(steady(printed))
}

func TestOnlyWhatVariesIsLeftOutOfTheComparison(t *testing.T) {
	const shown = "14:30:02  k3x9ab-1  exit 0 after 4.2s: …\n…\nend\n"
	assert.Check(t, matches(shown, "09:00:00 abcdef-2 exit 0 after 12ms: make\none\ntwo\nend\n"))
	assert.Check(t, !matches(shown, "09:00:00 abcdef-2 exit 1 after 12ms: make\nend\n"))
	assert.Check(t, !matches(shown, "09:00:00 abcdef-2 exit 0 after 12ms: make\nend\nmore\n"))
	assert.Check(t, !matches("", "a warning\n"))
}

// programs are the real ones that examples use, by the names of their needs. testdata/bin has stand-ins for the rest.
var programs = map[string]string{"curl": "curl", "openssl": "openssl", "x11": "xvfb-run"}

// run returns what a script prints. One that serves runs on until the next one does, or the test ends.
func (m *machine) run(b block, script string) string {
	for need, program := range programs {
		_, err := exec.LookPath(program)
		rig.Need(m.t, need, err == nil || !strings.Contains(script, program+" "))
	}
	if b.serves {
		return m.serve(script)
	}
	shell := rig.Background(m.t, m.shell(script))
	err := shell.Wait()
	assert.Assert(m.t, (err != nil) == b.fails, "%s: %v\n%s", b.where, err, shell.Stderr)
	return shell.Stderr.String()
}
