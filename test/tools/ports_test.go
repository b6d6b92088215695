package tools

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/icmd"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

// runner makes the command line of run, on one kind of device.
type runner func(args ...string) icmd.Cmd

// eachNetwork runs a test with every kind of network that a session can have, locally and on a device.
func eachNetwork(t *testing.T, test func(t *testing.T, run runner)) {
	t.Parallel()
	type network struct {
		// local and remote are run's flags, and config is the remote device's.
		local, remote []string
		config        rig.Config
	}
	networks := map[string]network{"inherit": {}}
	if runtime.GOOS == "linux" {
		shown, allowed := []string{"--read", rig.BinDir(), "--write", "."}, []string{"--allow-host", "example.test"}
		isolated := func(mode string) rig.Config {
			return rig.Config{"egress": rig.Config{"mode": mode}, "sandbox": rig.Restricted(), "default_working_directory": rig.BinDir()}
		}
		networks["deny"] = network{slices.Concat(shown, []string{"--egress-mode", "deny"}), nil, isolated("deny")}
		networks["controlled"] = network{slices.Concat(shown, allowed), allowed, isolated("controlled")}
	}
	for name, n := range networks {
		t.Run(name, func(t *testing.T) {
			if n.config != nil {
				rig.NeedNamespaces(t)
			}
			d := newDevice(t, n.config)
			t.Run("here", func(t *testing.T) {
				cache := rig.OwnCache(t)
				test(t, func(args ...string) icmd.Cmd {
					cmd := envd(d.here, slices.Concat([]string{"run"}, n.local, args)...)
					cmd.Env = append(cmd.Env, cache)
					return cmd
				})
			})
			t.Run("on a device", func(t *testing.T) {
				test(t, func(args ...string) icmd.Cmd { return d.tool("run", slices.Concat(n.remote, args)...) })
			})
		})
	}
}

func probe() string { return string(rig.Path(rig.ProbePath())) }

// probeFor names the probe as the device of a command line takes it.
func probeFor(run runner) string {
	if slices.Contains(run().Command, "--url") {
		return probe()
	}
	return rig.ProbePath()
}

func listenHere(t *testing.T) (listener net.Listener, port string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NilError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// freePorts returns two ports on which nothing listens.
func freePorts(t *testing.T) (string, string) {
	first, firstPort := listenHere(t)
	second, secondPort := listenHere(t)
	first.Close()
	second.Close()
	return firstPort, secondPort
}

// serve runs a command until stop is called, and returns once it has printed a line.
func serve(t *testing.T, c icmd.Cmd) (stop func() error) {
	cmd := exec.CommandContext(t.Context(), c.Command[0], c.Command[1:]...)
	stderr := new(rig.Log)
	cmd.Dir, cmd.Env, cmd.Stderr = c.Dir, c.Env, stderr
	stdin, err := cmd.StdinPipe()
	assert.NilError(t, err)
	stdout, err := cmd.StdoutPipe()
	assert.NilError(t, err)
	assert.NilError(t, cmd.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	assert.NilError(t, err, "stderr: %s", stderr)
	return func() error {
		stdin.Close()
		return cmd.Wait()
	}
}

// ask sends a request and a half-close, and returns the reply.
func ask(port string, request []byte) ([]byte, error) {
	conn, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if _, err := conn.Write(request); err != nil {
		return nil, err
	}
	if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
		return nil, err
	}
	return io.ReadAll(conn)
}

func TestAPublishedPortKeepsHalfCloseAndEndsWithTheSession(t *testing.T) {
	eachNetwork(t, func(t *testing.T, run runner) {
		outer, inner := freePorts(t)
		stop := serve(t, run("--publish", outer+":"+inner, probeFor(run), "echo=127.0.0.1:"+inner, "drain"))
		var clients sync.WaitGroup
		for i := range 20 {
			clients.Go(func() {
				request := rig.Pattern(i * i * 3000)
				reply, err := ask(outer, request)
				assert.Check(t, err)
				assert.Check(t, bytes.Equal(reply, request))
			})
		}
		clients.Wait()
		assert.NilError(t, stop())
		_, err := ask(outer, nil)
		assert.Check(t, err != nil)
	})
}

func TestAForwardedPortDeliversAllThatACommandSentBeforeItExited(t *testing.T) {
	eachNetwork(t, func(t *testing.T, run runner) {
		server, outer := listenHere(t)
		inner, _ := freePorts(t)
		received := make(chan []byte, 2)
		go func() {
			for conn, err := server.Accept(); err == nil; conn, err = server.Accept() {
				request, _ := io.ReadAll(conn)
				received <- request
				fmt.Fprintf(conn, "got %d", len(request))
				conn.Close()
			}
		}()
		sent := rig.Pattern(100_000)
		for step, want := range map[string]string{"ask": "got 100000", "tell": ""} {
			cmd := run("--forward", inner+":"+outer, probeFor(run), step+"=localhost:"+inner)
			icmd.RunCmd(cmd, icmd.WithStdin(bytes.NewReader(sent))).Assert(t, icmd.Expected{Out: want, Err: icmd.None})
			assert.Check(t, bytes.Equal(<-received, sent), step)
		}
	})
}

func TestAPortWithNoServerResetsItsConnections(t *testing.T) {
	eachNetwork(t, func(t *testing.T, run runner) {
		outer, inner := freePorts(t)
		stop := serve(t, run("--publish", outer+":"+inner, probeFor(run), "pid", "drain"))
		_, err := ask(outer, nil)
		assert.Check(t, err != nil, "an empty reply would pass for a server's")
		assert.NilError(t, stop())
	})
}

func TestPortsThatCannotBeJoinedAreRefusedBeforeTheCommandRuns(t *testing.T) {
	t.Parallel()
	_, taken := listenHere(t)
	for flags, want := range map[string]string{
		"--publish 0":                     "1 to 65535",
		"--forward 70000":                 "1 to 65535",
		"--publish 0.0.0.0:80:80":         "only loopback",
		"--publish " + taken + ":1":       "publish on another",
		"--forward " + taken + ":1":       "forward to another",
		"--publish 81:1 --publish 81:2":   "port 81 is to be listened on twice",
		"--publish 81:82 --forward 82:81": "in a circle",
	} {
		result := icmd.RunCmd(envd(t.TempDir(), slices.Concat([]string{"run"}, strings.Fields(flags), []string{rig.ProbePath(), "out=ran"})...))
		result.Assert(t, icmd.Expected{ExitCode: 125, Out: icmd.None, Err: want})
	}
}

func TestADeviceThatRunsNoCommandsLendsNoneOfItsOwnPorts(t *testing.T) {
	t.Parallel()
	s := rig.Stdio().Start(t, rig.Config{"full_control": false}).Session(t)
	_, err := client.Call(t.Context(), s, eip.ExtPortsOpen, eip.PortsOpenParams{Publish: []eip.PortPair{{Inner: 1, Outer: 1}}})
	assert.ErrorIs(t, err, eip.Denied)
}
