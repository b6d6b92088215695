package audit

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/icmd"

	"a13n-envd/eip"
	"a13n-envd/test/rig"
)

func TestAHostsPortsAreRecorded(t *testing.T) {
	t.Parallel()
	d := rig.Sandbox().Start(t, audited)
	s := d.Session(t)
	rig.Must(t, s, eip.PortInspect, eip.PortInspectParams{Target: eip.PortTarget{Protocol: "tcp", Address: eip.AddressLoopback, Port: 81}})
	rig.Must(t, s, eip.ExtPortsOpen, eip.PortsOpenParams{Publish: []eip.PortPair{{Inner: 3000, Outer: 8080}}, Forward: []eip.PortPair{{Inner: 5432, Outer: 5433}}})
	closed(t, d, s)
	for _, want := range []string{`"probe","port":81,`, `"publish","port":3000,"outer_port":8080,`, `"forward","port":5432,"outer_port":5433,`} {
		assert.Check(t, cmp.Contains(logOf(t, d, "--json"), `"action":`+want))
	}
	assert.Check(t, cmp.Contains(logOf(t, d), "| ports    probe 81, publish 3000, forward 5432\n"))
}

func TestThePortOfALocalRunIsRecordedWithoutItsTraffic(t *testing.T) {
	t.Parallel()
	rig.NeedNamespaces(t)
	server, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NilError(t, err)
	defer server.Close()
	outer, home := server.Addr().(*net.TCPAddr).Port, t.TempDir()
	inHome := icmd.WithEnv(append(rig.Environ(), "HOME="+home)...)
	run := icmd.Command(rig.Binary(), "run", "--audit", "--egress-mode", "deny", "--forward", fmt.Sprint("5432:", outer), "-C", rig.BinDir(), "./probe", "tell=127.0.0.1:5432")
	icmd.RunCmd(run, inHome, icmd.WithStdin(strings.NewReader("MARKED"))).Assert(t, icmd.Success)
	records := icmd.RunCmd(icmd.Command(rig.Binary(), "log", "--json"), inHome).Assert(t, icmd.Success).Stdout()
	assert.Check(t, cmp.Contains(records, fmt.Sprintf(`"action":"forward","port":5432,"outer_port":%d,`, outer)))
	assert.Check(t, !strings.Contains(records, "MARKED"), records)
}
