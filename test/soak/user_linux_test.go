package soak

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gotest.tools/v3/assert"

	"a13n-envd/test/rig"
)

// remote starts our programs against the daemon, over a link of their own.
type remote struct {
	*actor
	relay *rig.Relay
}

func newRemote(a *actor) remote { return remote{a, rig.NewRelay(a.t, a.running.URL(a.t))} }

func (r remote) command(tool string, words ...string) *exec.Cmd {
	cmd := exec.Command(rig.Binary(), slices.Concat([]string{tool, "--url", r.relay.URL, "--credential-file", filepath.Join(r.daemon.Root, "credential")}, words)...)
	cmd.Env = rig.Environ()
	return cmd
}

// planCuts has the link cut a few times from now on, as often within a small request as within a stream.
func (r remote) planCuts() {
	left, random := r.random.IntN(4), rand.New(rand.NewPCG(r.random.Uint64(), 0))
	r.relay.CutEvery(func() int {
		if left--; left < 0 {
			return math.MaxInt
		}
		return 1 + random.IntN(1<<(10+random.IntN(8)))
	})
}

func (r remote) finish() {
	r.faults.Add(int64(r.relay.Cuts()))
	r.relay.CutNow()
}

// user works with run and cp. No cut may show in what they do.
type user struct {
	remote
	// sent and fetched are folders on the user's side, and echoPort that of a server there.
	sent, fetched string
	echoPort      int
}

func asUser(a *actor) role {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NilError(a.t, err)
	a.t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if text, err := io.ReadAll(conn); err == nil {
				_, _ = conn.Write(text)
			}
			conn.Close()
		}
	}()
	assert.NilError(a.t, os.Mkdir(filepath.Join(a.disk, a.name, "tree"), 0o755))
	return &user{newRemote(a), a.t.TempDir(), a.t.TempDir(), listener.Addr().(*net.TCPAddr).Port}
}

func (u *user) act() {
	u.planCuts()
	u.doOneOf([]action{{"run", 8, u.run}, {"forward", 4, u.forward}, {"cp to", 6, u.copyTo}, {"cp from", 4, u.copyFrom}})
}

func (u *user) call(input, tool string, words ...string) (stdout string, err error) {
	u.requests.Add(1)
	var stderr strings.Builder
	cmd := u.command(tool, words...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &stderr)
	}
	return string(output), err
}

func (u *user) run() error { return u.echoBy("cat") }

// forward can choose its port freely, since the session has a network of its own.
func (u *user) forward() error {
	return u.echoBy("ask=127.0.0.1:8000", "--forward", "8000:"+strconv.Itoa(u.echoPort))
}

// echoBy runs a command that leaves a mark, and whose last step prints its input.
func (u *user) echoBy(step string, flags ...string) error {
	mark, text := u.newFile(), u.text(600_000)
	back, err := u.call(text, "run", append(flags, "--", rig.ProbePath(), u.marker(), "append="+mark, step)...)
	u.settleMark(mark, err == nil)
	if err == nil {
		u.assertAmong("the output", back, []string{text})
	}
	return err
}

// copyTo changes some files and copies the whole folder. The trail shows whether any other was sent.
func (u *user) copyTo() error {
	texts := map[string]string{}
	for _, name := range u.someOfTree() {
		texts[name] = u.text(20_000)
		if u.random.IntN(40) == 0 {
			// Too large for a batch.
			texts[name] = strings.Repeat(texts[name], 1+(4<<20)/len(texts[name]))
		}
		assert.Check(u.t, os.WriteFile(filepath.Join(u.sent, filepath.Base(name)), []byte(texts[name]), 0o644))
	}
	_, err := u.call("", "cp", u.sent+"/.", ":"+u.name+"/tree")
	u.settle(err, texts)
	return err
}

func (u *user) copyFrom() error {
	if _, err := u.call("", "cp", ":"+u.name+"/tree/.", u.fetched); err != nil {
		return err
	}
	for name, possible := range u.files {
		if file, inTree := strings.CutPrefix(name, u.name+"/tree/"); inTree {
			u.assertHolds(filepath.Join(u.fetched, file), possible)
		}
	}
	return nil
}
