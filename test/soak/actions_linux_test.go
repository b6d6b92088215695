package soak

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

// action is one thing that an actor does. Its weight, from 0 to 8, says how often.
type action struct {
	name   string
	weight int
	do     func() error
}

func (a *actor) doOneOf(actions []action) {
	for {
		if action := actions[a.random.IntN(len(actions))]; a.random.IntN(8) < action.weight {
			a.judge(action.name, action.do())
			return
		}
	}
}

func (a *actor) finish() { a.closeSession() }

func (a *actor) act() {
	if a.session == nil {
		if err := a.openSession(); err != nil {
			a.judge("open", err)
			return
		}
	}
	actions := []action{
		{"write", 6, a.write}, {"upload", 3, a.upload}, {"append", 6, a.append}, {"patch", 3, a.patch},
		{"relocate", 3, a.relocate}, {"read", 8, a.read}, {"write a batch", 2, a.writeBatch}, {"read a batch", 2, a.readBatch},
		{"run", 5, a.run}, {"capture", 2, a.capture}, {"kill", 2, a.kill}, {"abandon", 1, a.abandon}, {"tunnel", 1, a.tunnel},
	}
	if a.deadMount != "" {
		actions = append(actions, action{"stall", 4, a.stall})
	}
	a.doOneOf(actions)
}

func (a *actor) text(largest int) string {
	line := a.unique() + "\n"
	return strings.Repeat(line, 1+a.random.IntN(1+a.random.IntN(largest))/len(line))
}

func (a *actor) write() error {
	name, _ := a.pick()
	text := a.text(20_000)
	_, err := send(a, eip.FileWriteText, eip.FileWriteTextParams{Path: a.session.Path(name), Mode: eip.WriteUpsert, Text: text})
	a.settle(err, map[string]string{name: text})
	return err
}

func (a *actor) upload() error {
	name, _ := a.pick()
	text := a.text(300_000)
	a.requests.Add(2)
	err := a.session.WriteFile(a.t.Context(), a.session.Path(name), []byte(text))
	a.settle(err, map[string]string{name: text})
	return err
}

func (a *actor) append() error {
	name, old := a.pick()
	if old == absent {
		return a.write()
	}
	text := a.unique() + "\n"
	_, err := send(a, eip.FileWriteText, eip.FileWriteTextParams{Path: a.session.Path(name), Mode: eip.WriteAppend, Text: text})
	a.settle(err, map[string]string{name: old + text})
	return err
}

func (a *actor) patch() error {
	name, old := a.pick()
	if old == absent {
		return a.write()
	}
	line := a.unique() + "\n"
	_, err := send(a, eip.FilePatchText, eip.FilePatchTextParams{Path: a.session.Path(name), Patch: "@@ -0,0 +1 @@\n+" + line})
	a.settle(err, map[string]string{name: line + old})
	return err
}

func (a *actor) relocate() (err error) {
	from, content := a.pick()
	to, _ := a.pick()
	params := eip.FileRelocateParams{Source: a.session.Path(from), Destination: a.session.Path(to), Replace: true}
	switch {
	case content == absent:
		return a.write()
	case from == to:
		_, err = send(a, eip.FileRemove, eip.FileRemoveParams{Path: params.Source, ExpectedKind: eip.KindFile, MaxEntries: 1})
		a.settle(err, map[string]string{from: absent})
	case a.random.IntN(2) == 0:
		_, err = send(a, eip.FileCopy, params)
		a.settle(err, map[string]string{to: content})
	default:
		_, err = send(a, eip.FileMove, params)
		a.settle(err, map[string]string{from: absent, to: content})
	}
	return err
}

func (a *actor) read() error {
	name, want := a.pick()
	a.requests.Add(2)
	got, err := a.session.ReadFile(a.t.Context(), a.session.Path(name))
	if errors.Is(err, eip.NotFoundOrDenied) {
		got, err = []byte(absent), nil
	}
	if err == nil {
		a.assertAmong(name, string(got), []string{want})
	}
	return err
}

func (a *actor) probe(steps ...string) eip.CommandParams {
	return eip.CommandParams{CallContext: eip.CallContext{OperationID: a.unique()}, Request: rig.Probe(append([]string{a.marker()}, steps...)...)}
}

// run leaves a mark for each time that its command runs. It may cancel the command, and may ask twice.
func (a *actor) run() error {
	mark := a.newFile()
	params := a.probe("append=" + mark)
	if session := a.session; a.random.IntN(3) == 0 {
		defer time.AfterFunc(time.Duration(a.random.IntN(3000))*time.Microsecond, func() {
			_, _ = client.Call(a.t.Context(), session, eip.OperationCancel, eip.OperationCancelParams{Target: params.OperationID})
		}).Stop()
	}
	result, err := send(a, eip.ShellExec, params)
	if err == nil && a.random.IntN(2) == 0 {
		again, err := send(a, eip.ShellExec, params)
		assert.Check(a.t, err != nil || again.Receipt == result.Receipt, "a repeat got another answer")
	}
	code := result.Status.ExitCode
	a.settleMark(mark, err == nil && code != nil && *code == 0)
	if errors.Is(err, eip.Cancelled) {
		return nil
	}
	return a.release(err, result.Output)
}

func (a *actor) release(err error, output eip.ProcessOutput) error {
	for _, stream := range []eip.OutputInfo{output.Stdout, output.Stderr} {
		if err == nil {
			_, err = send(a, eip.OutputRelease, eip.OutputReleaseParams{Reference: stream.Reference})
		}
	}
	return err
}

func (a *actor) capture() error {
	size := a.random.IntN(400_000)
	result, err := send(a, eip.ShellExec, a.probe("bytes="+strconv.Itoa(size)))
	if err != nil || result.Status.Phase != eip.PhaseExited || *result.Status.ExitCode != 0 {
		return a.release(err, result.Output)
	}
	output, err := io.ReadAll(a.session.Output(a.t.Context(), result.Output.Stdout))
	assert.Check(a.t, err != nil || bytes.Equal(output, rig.Pattern(size)), "%d bytes of output came back wrong", size)
	return a.release(err, result.Output)
}

func (a *actor) kill() error {
	started, err := send(a, eip.ProcessStart, a.probe("spawn="+a.marker()+",hang", "hang"))
	handle := eip.ProcessParams{Handle: started.Process.Handle}
	if err == nil {
		_, err = send(a, eip.ProcessKill, handle)
	}
	if err == nil {
		_, err = send(a, eip.ProcessRelease, handle)
	}
	if err != nil {
		// Or what it holds would fill the small ledger.
		a.closeSession()
	}
	return a.release(err, started.Process.Output)
}

// abandon closes the session under a running command and an unfinished upload.
func (a *actor) abandon() error {
	defer a.closeSession()
	_, err := send(a, eip.ProcessStart, a.probe("bytes=100000", "hang"))
	if name, _ := a.pick(); err == nil {
		_, err = send(a, eip.FileOpenWriter, eip.OpenWriterParams{Path: a.session.Path(name), Mode: eip.WriteUpsert})
	}
	return err
}
