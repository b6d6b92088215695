package story

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"a13n-envd/internal/events"
	"a13n-envd/modules/audit/trail"
)

// maxListed is how many of a kind a summary names. The story above it has them all.
const maxListed = 10

// summary adds up one session.
type summary struct {
	id, dir string
	first   time.Time
	// openNetwork is set if the session's connections are not seen.
	openNetwork bool
	// started has the commands by handle. One that has ended stays, since the kill that ended it is recorded later.
	started map[string]string

	commands                                int
	failed, changed, read, reached, refused tally
	unchanged, unsure, unanswered           tally
	secrets, ports, desktop                 tally
}

// tally counts texts, and remembers the order in which they first came.
type tally struct {
	order  []string
	counts map[string]int
}

func (t *tally) add(text string) {
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	if t.counts[text] == 0 {
		t.order = append(t.order, text)
	}
	t.counts[text]++
}

// undo takes back one add of a text.
func (t *tally) undo(text string) {
	if t.counts[text] == 0 {
		return
	}
	if t.counts[text]--; t.counts[text] == 0 {
		t.order = slices.DeleteFunc(t.order, func(other string) bool { return other == text })
	}
}

func (t *tally) list(withCounts bool) (shown []string) {
	for _, text := range t.order[:min(len(t.order), maxListed)] {
		if n := t.counts[text]; withCounts && n > 1 {
			text += fmt.Sprintf(" ×%d", n)
		}
		shown = append(shown, text)
	}
	if rest := len(t.order) - maxListed; rest > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", rest))
	}
	return shown
}

func newSummary(first *trail.Record) *summary {
	s := &summary{id: first.Session, first: first.Time, started: map[string]string{}}
	if first.Type == trail.SessionOpen {
		s.dir, s.openNetwork = first.Dir, first.Boundary != nil && first.Boundary.Network == "inherit"
	}
	return s
}

// path shows what lies in the session's folder by its name there.
func (s *summary) path(path string) string {
	if below, inside := strings.CutPrefix(path, s.dir+"/"); inside && s.dir != "" && below != "" && !strings.HasPrefix(below, "/") {
		return word(below)
	}
	return word(path)
}

func (s *summary) command(handle string) string {
	if command, known := s.started[handle]; known {
		return command
	}
	return "an earlier command"
}

func (s *summary) add(r *trail.Record) {
	switch {
	case r.Type == trail.CommandStart:
		s.commands++
		if command := Command(r.Words, r.Script); r.Error != "" {
			s.failed.add(command)
		} else {
			s.started[r.Handle] = command
		}
	case r.Type == trail.CommandEnd:
		if r.ExitCode == nil || *r.ExitCode != 0 {
			s.failed.add(s.command(r.Handle))
		}
	case r.Type == trail.Egress:
		s.addEgress(r)
	case r.ChangesFiles() && r.Error == "":
		s.addChange(&s.changed, r)
	case r.ChangesFiles() && r.Error == trail.UnknownOutcome:
		s.addChange(&s.unsure, r)
	case r.ChangesFiles() && r.Action == trail.Link:
		s.unchanged.add(s.path(r.Path))
	case r.ChangesFiles():
		s.unchanged.add(s.path(cmp.Or(r.To, r.Path)))
	case r.Error != "":
	case r.Type == trail.File && r.Action == trail.Read:
		s.read.add(s.path(r.Path))
	case r.Type == trail.Port:
		s.ports.add(fmt.Sprintf("%s %d", plain(r.Action), r.Port))
	case r.Type == trail.Desktop:
		s.desktop.add(plain(r.Action))
	}
}

func (s *summary) addEgress(r *trail.Record) {
	if r.Stage == events.StageSending {
		// The request was recorded before it was sent, too.
		s.reached.undo(destination(r))
	}
	switch {
	case r.Stage == events.StageReply:
	case unanswered(r):
		s.unanswered.add(destination(r))
	case r.Error != "":
		s.refused.add(destination(r))
	case r.Port != 0 && r.Stage != events.StageInspected:
		s.reached.add(destination(r))
		for _, name := range r.Secrets {
			s.secrets.add(word(name))
		}
	}
}

func (s *summary) addChange(to *tally, r *trail.Record) {
	if r.Action != trail.Copy {
		to.add(s.path(r.Path))
	}
	if r.Action == trail.Copy || r.Action == trail.Move {
		to.add(s.path(r.To))
	}
}

func (s *summary) lines() (lines []string) {
	add := func(label string, texts ...string) {
		for _, text := range texts {
			lines, label = append(lines, fmt.Sprintf("| %-8s %s", label, text)), ""
		}
	}
	addJoined := func(label string, t *tally, withCounts bool) {
		if len(t.order) > 0 {
			add(label, strings.Join(t.list(withCounts), ", "))
		}
	}
	if s.commands > 0 {
		add("ran", count(s.commands, "command"))
	}
	failures := s.failed.list(true)
	if len(s.unchanged.order) > 0 {
		failures = append(failures, "to change "+strings.Join(s.unchanged.list(false), ", "))
	}
	add("failed", failures...)
	addJoined("changed", &s.changed, false)
	if len(s.unsure.order) > 0 {
		add("may have", "changed "+strings.Join(s.unsure.list(false), ", "))
	}
	addJoined("read", &s.read, false)
	addJoined("reached", &s.reached, false)
	addJoined("no reply", &s.unanswered, false)
	addJoined("refused", &s.refused, false)
	addJoined("secrets", &s.secrets, false)
	addJoined("ports", &s.ports, false)
	addJoined("desktop", &s.desktop, true)
	switch {
	case s.commands > 0 && s.openNetwork:
		add("not seen", "what commands did to files, and what they reached")
	case s.commands > 0:
		add("not seen", "what commands did to files")
	}
	return lines
}
