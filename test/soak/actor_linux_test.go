package soak

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
)

// absent is the content of a file that is not there.
const absent = "\x00absent"

// errLost is the end of a session, or of the daemon, before an answer came.
var errLost = errors.New("the answer was lost")

// actor works in a folder of its own, through one session at a time.
type actor struct {
	*world
	name             string
	random           *rand.Rand
	failuresExpected bool
	link             *client.Device
	session          *client.Session
	closing          bool
	serial           int

	// files has the contents that each file may have: one, unless an answer was lost or said it was unsure.
	files map[string][]string
	// changes is what the audit trail should have of each file.
	changes map[string]tally
	// inUse names the files that are certain, and still being changed.
	inUse [4]string
}

func newActor(w *world, number int, random *rand.Rand, failuresExpected bool) *actor {
	a := &actor{world: w, name: "actor" + strconv.Itoa(number), random: random, failuresExpected: failuresExpected, link: w.device, files: map[string][]string{}}
	a.changes = map[string]tally{}
	// The daemon may be another user's.
	assert.NilError(w.t, os.Mkdir(filepath.Join(w.disk, a.name), 0))
	assert.NilError(w.t, os.Chmod(filepath.Join(w.disk, a.name), 0o777))
	for i := range a.inUse {
		a.inUse[i] = a.newFile()
	}
	return a
}

func (a *actor) unique() string {
	a.serial++
	return a.name + "-" + strconv.Itoa(a.serial)
}

func (a *actor) newFile() string {
	name := a.name + "/" + a.unique()
	a.files[name] = []string{absent}
	return name
}

func (a *actor) pick() (name, content string) {
	name = a.inUse[a.random.IntN(len(a.inUse))]
	return name, a.files[name][0]
}

// settle brings the model up to date with an attempt to give files new contents.
func (a *actor) settle(err error, changes map[string]string) {
	refusal, answered := errors.AsType[*eip.Error](err)
	_, reset := errors.AsType[eip.ResetStatus](err)
	for name, content := range changes {
		count := a.changes[name]
		switch {
		case err == nil:
			a.files[name] = []string{content}
			count.acknowledged++
		case reset || answered && refusal.Data.Type != eip.UnknownOutcome:
		default:
			a.files[name] = append(a.files[name], content)
			count.unsure++
			if i := slices.Index(a.inUse[:], name); i >= 0 {
				a.inUse[i] = a.newFile()
			}
		}
		a.changes[name] = count
	}
}

// settleMark does that for a command that appends a line to a new file.
func (a *actor) settleMark(mark string, succeeded bool) {
	a.files[mark] = []string{"x\n"}
	if !succeeded {
		a.files[mark] = append(a.files[mark], absent, "")
	}
}

// judge decides whether an action's failure is one that this epoch may cause.
func (a *actor) judge(action string, err error) {
	switch {
	case err == nil || errors.Is(err, eip.Busy):
		return
	case errors.Is(err, client.ErrClosed) && a.redial != nil:
		// A transfer cannot be resumed.
		a.reattach()
	case !a.failuresExpected:
		a.t.Errorf("%s: %s: %v", a.name, action, err)
	case errors.Is(err, errLost) || errors.Is(err, eip.NotInitialized):
		a.closeSession()
	}
	a.failures.Add(1)
}

func (a *actor) reattach() bool {
	for {
		if a.link = a.successor(a.link); a.link == nil {
			return false
		}
		if a.session == nil {
			return true
		}
		session, err := a.link.Attach(a.t.Context(), a.session.ID())
		if !errors.Is(err, client.ErrClosed) {
			a.session = session
			return err == nil || !a.closing && assert.Check(a.t, err, "a cut link cost %s its session", a.name)
		}
	}
}

// send does what a careful Host does: it repeats a request, under one operation id, until it has the answer.
func send[P, R any](a *actor, method eip.Method[P, R], params P) (result R, err error) {
	if operation, ok := any(&params).(eip.Operation); ok && operation.Call().OperationID == "" {
		operation.Call().OperationID = a.unique()
	}
	for a.session != nil {
		a.requests.Add(1)
		switch result, err = client.Call(a.t.Context(), a.session, method, params); {
		case errors.Is(err, eip.OperationInProgress):
			time.Sleep(time.Millisecond)
		case !errors.Is(err, client.ErrClosed):
			return result, err
		case a.redial == nil || !a.reattach():
			return result, errLost
		}
	}
	return result, errLost
}

func (a *actor) openSession() (err error) {
	if a.link == nil {
		return errLost
	}
	a.session, err = a.link.Open(a.t.Context(), "")
	return err
}

func (a *actor) closeSession() {
	a.closing = true
	if _, err := send(a, eip.SessionClose, eip.Empty{}); !errors.Is(err, eip.NotInitialized) && !errors.Is(err, errLost) {
		assert.Check(a.t, err, "closing the session of %s", a.name)
	}
	a.session, a.closing = nil, false
}

// verify compares the disk with the model.
func (a *actor) verify() {
	for name, possible := range a.files {
		a.assertHolds(filepath.Join(a.disk, name), possible)
	}
}

func (a *actor) assertHolds(path string, possible []string) {
	content, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		content, err = []byte(absent), nil
	}
	assert.Check(a.t, err)
	a.assertAmong(path, string(content), possible)
}

func (a *actor) assertAmong(name, content string, possible []string) {
	assert.Check(a.t, slices.Contains(possible, content), "%s has %s, and should have one of %s", name, brief(content), brief(possible...))
}

func brief(contents ...string) (summary string) {
	for _, content := range contents {
		summary += fmt.Sprintf("[%d bytes: %.40q]", len(content), content)
	}
	return summary
}
