package soak

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/modules/audit/trail"
)

// tally counts the attempts to change a file: those that were acknowledged, and those whose outcome is unknown.
type tally struct{ acknowledged, unsure int }

// recorded is what the trail says.
type recorded struct {
	// changes counts the changes that succeeded, and marks the commands that append, by file.
	changes, marks map[string]int
	// unended has the sessions and commands that have a start and no end.
	unended map[string]bool
}

func (w *world) stateDir() string { return filepath.Join(filepath.Dir(w.disk), "run.state") }

// assertTrail compares the audit trail with the actors' models.
func (w *world) assertTrail(actors []*actor) {
	dir := trail.Dir(w.stateDir())
	w.eventuallyNone("differences from the trail", func() (differences []string) {
		r := w.readTrail(dir)
		for _, a := range actors {
			differences = append(differences, a.compare(r)...)
		}
		if len(r.unended) > 0 && !w.dead.Load() {
			differences = append(differences, fmt.Sprint("no end of ", r.unended))
		}
		return differences
	})
	verdict, err := trail.Verify(dir)
	assert.Check(w.t, err == nil && verdict.Breaks == 0 && verdict.Lost == 0, "%v: %+v", err, verdict)
}

// closeUnclaimed spares the wait for sessions to expire whose id never arrived, since the answer to their
// opening was cut. Such a session is not ready, which tells it from one that a program failed to close.
func (w *world) closeUnclaimed() {
	ctx := w.t.Context()
	w.eventuallyNone("sessions", func() (open []string) {
		for id := range w.readTrail(trail.Dir(w.stateDir())).unended {
			session := w.device.Address(eip.ID(id))
			if _, err := client.Call(ctx, session, eip.EnvironmentDescribe, eip.ContextParams{}); errors.Is(err, eip.NotInitialized) {
				// It may have ended meanwhile.
				_, _ = client.Call(ctx, session, eip.SessionClose, eip.Empty{})
			}
			open = append(open, id)
		}
		return open
	})
}

func (w *world) readTrail(dir string) *recorded {
	r := &recorded{changes: map[string]int{}, marks: map[string]int{}, unended: map[string]bool{}}
	name := func(path string) string { return strings.TrimPrefix(path, w.daemon.Dir+"/") }
	assert.Check(w.t, (&trail.Reader{Dir: dir}).Read(func(line *trail.Line) error {
		record, err := line.Record()
		switch {
		case err != nil:
		case record.Type == trail.SessionClose, record.Type == trail.CommandEnd:
			delete(r.unended, record.Session+record.Handle)
		case record.Error != "":
		case record.Type == trail.SessionOpen:
			r.unended[record.Session] = true
		case record.Type == trail.CommandStart:
			r.unended[record.Session+record.Handle] = true
			_, rest, _ := strings.Cut(strings.Join(record.Words, " ")+record.Script, "append=")
			mark, _, _ := strings.Cut(rest, " ")
			r.marks[mark]++
		case record.ChangesFiles():
			r.changes[name(record.To)]++
			if record.Action != trail.Copy {
				r.changes[name(record.Path)]++
			}
		}
		return err
	}))
	return r
}

func (a *actor) compare(r *recorded) (differences []string) {
	// A killed daemon takes its last records with it, but not that of a command, unless it had warned of its disk.
	mayLackCommands := a.dead.Load() && strings.Contains(a.daemon.Stderr.String(), "records wait in memory")
	for name := range a.files {
		model, changes := a.changes[name], r.changes[name]
		if changes > model.acknowledged+model.unsure || changes < model.acknowledged && !a.dead.Load() {
			differences = append(differences, fmt.Sprintf("%s has %d changes, and should have %+v", name, changes, model))
		}
		_, err := os.Stat(filepath.Join(a.disk, name))
		if ran := err == nil && model == (tally{}); r.marks[name] > 1 || ran && r.marks[name] == 0 && !mayLackCommands {
			differences = append(differences, fmt.Sprintf("the command that marks %s has %d records", name, r.marks[name]))
		}
	}
	return differences
}
