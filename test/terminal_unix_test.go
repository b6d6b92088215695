//go:build unix

package test

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

func TestATerminalHasASizeAndKeys(t *testing.T) {
	inSession(t, nil, func(t *testing.T, _ *rig.Daemon, s *client.Session) {
		process := startOnTerminal(t, s, client.Script(`stty -echo; stty size; read line </dev/tty; stty size; echo "$line"; exec cat`))
		screen, keys := bufio.NewScanner(process.Stdout(t.Context())), process.Stdin(t.Context())
		expect := func(typed string, lines ...string) {
			t.Helper()
			_, err := io.WriteString(keys, typed)
			assert.NilError(t, err)
			for _, line := range lines {
				assert.Assert(t, screen.Scan())
				assert.Equal(t, screen.Text(), line)
			}
		}
		expect("", "11 53")
		assert.NilError(t, process.Resize(t.Context(), eip.TerminalSize{Rows: 40, Columns: 132}))
		expect("a世\x7fb\r", "40 132", "ab")
		expect("copied\r", "copied")
		expect("\x03")
		assert.Equal(t, awaitEnd(t, s, process).Status.Signal, eip.SignalInterrupt)
	})
}

func TestClosingATerminalsStdinEndsItsInputAndLosesNoOutput(t *testing.T) {
	inSession(t, nil, func(t *testing.T, _ *rig.Daemon, s *client.Session) {
		process := startOnTerminal(t, s, client.Script(`wc -c; seq 1 30000`))
		var screen strings.Builder
		status, err := process.Join(t.Context(), client.Streams{Stdin: strings.NewReader("no newline"), Stdout: &screen})
		assert.NilError(t, err)
		assert.Equal(t, *status.ExitCode, int32(0))
		assert.Assert(t, strings.Contains(screen.String(), "10\r\n1\r\n") && strings.HasSuffix(screen.String(), "29999\r\n30000\r\n"))
	})
}

func TestACommandThatSuspendsItselfOnATerminalGoesOn(t *testing.T) {
	inSession(t, nil, func(t *testing.T, _ *rig.Daemon, s *client.Session) {
		process := startOnTerminal(t, s, client.Script(`kill -STOP 0; kill -STOP $$; exit 7`))
		assert.Equal(t, *awaitEnd(t, s, process).Status.ExitCode, int32(7))
	})
}

func TestALongTypedLineArrivesWhole(t *testing.T) {
	inSession(t, nil, func(t *testing.T, _ *rig.Daemon, s *client.Session) {
		line := strings.Repeat("0123456789", 2000)
		// The second reader takes single keys, among which a Ctrl-D would show.
		process := startOnTerminal(t, s, client.Script(`stty -echo; echo ready; read -r line; stty -icanon; echo "$line"; head -n 1`))
		screen := bufio.NewScanner(process.Stdout(t.Context()))
		assert.Assert(t, screen.Scan())
		for range 2 {
			_, err := io.WriteString(process.Stdin(t.Context()), line+"\r")
			assert.NilError(t, err)
			assert.Assert(t, screen.Scan())
			assert.Assert(t, screen.Text() == line, "%d bytes", len(screen.Text()))
		}
	})
}
