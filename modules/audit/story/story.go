// Package story tells a trail's records as lines for a person, with a summary of each session.
//
// Nothing in a record is trusted. All of its text passes through [Text], so it can neither drive the terminal
// nor begin a line.
package story

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"a13n-envd/internal/events"
	"a13n-envd/modules/audit/trail"
)

// indent lines up what follows a record's first line.
const indent = "                      "

// Teller writes a story. The errors of its writer are the caller's to find, as by flushing it.
type Teller struct {
	out  io.Writer
	zone *time.Location
	day  string
	// sessions has those that have yet to close.
	sessions map[string]*summary
	// daemons has the start of each that has yet to stop.
	daemons []trail.Record
	// last is the latest line that may repeat, and repeats is how often it has since.
	last    string
	repeats int
}

// New returns a teller that gives times in a zone.
func New(out io.Writer, zone *time.Location) *Teller {
	return &Teller{out: out, zone: zone, sessions: map[string]*summary{}}
}

// Tell adds a record to the story.
func (t *Teller) Tell(r *trail.Record) {
	switch r.Type {
	case trail.Header:
		return
	case trail.DaemonStart:
		t.daemons = append(t.daemons, *r)
	case trail.DaemonStop:
		t.daemons = slices.DeleteFunc(t.daemons, func(start trail.Record) bool { return start.Daemon == r.Daemon })
	}
	s, who := t.sessions[r.Session], "daemon"
	if s == nil {
		s = newSummary(r)
	}
	if r.Session != "" {
		t.sessions[r.Session], who = s, ShortID(r.Session)
	}
	lines := tell(r, s)
	s.add(r)
	if r.Type == trail.SessionClose {
		lines = append(lines, s.lines()...)
		delete(t.sessions, r.Session)
	}
	text := fmt.Sprintf("%-10s  %s", who, strings.Join(lines, "\n"+indent))
	if text == t.last {
		// One use of a name is several lookups, so their number would mislead.
		if r.Type != trail.Egress || r.Port != 0 {
			t.repeats++
		}
		return
	}
	t.Pause()
	t.last = text
	at := r.Time.In(t.zone)
	if day := at.Format("Monday 2006-01-02 MST"); day != t.day {
		t.day = day
		fmt.Fprintln(t.out, day)
	}
	fmt.Fprintf(t.out, "%s  %s\n", at.Format(time.TimeOnly), text)
}

// Note adds a remark on the trail itself.
func (t *Teller) Note(text string) {
	t.Pause()
	fmt.Fprintln(t.out, "warning:", Text(text))
}

// Pause writes what was held back, for when no more records are at hand.
func (t *Teller) Pause() {
	if t.repeats > 0 {
		fmt.Fprintf(t.out, "%s(and %s)\n", indent, count(t.repeats, "more time"))
	}
	t.last, t.repeats = "", 0
}

// End sums up the sessions whose close has not been told, and names the daemons whose stop has not.
func (t *Teller) End() {
	t.Pause()
	for _, s := range slices.SortedFunc(maps.Values(t.sessions), func(a, b *summary) int { return a.first.Compare(b.first) }) {
		lines := append([]string{"is still open, or its daemon was killed"}, s.lines()...)
		fmt.Fprintf(t.out, "%-8s  %-10s  %s\n", "so far", ShortID(s.id), strings.Join(lines, "\n"+indent))
	}
	for _, start := range t.daemons {
		fmt.Fprintf(t.out, "%-8s  %-10s  with pid %d is still running, or else its last records may be missing\n",
			"so far", "daemon", cmp.Or(start.Program, new(trail.Program)).PID)
	}
}

// tell returns a record's lines, of which there is at least one.
func tell(r *trail.Record, s *summary) []string {
	switch r.Type {
	case trail.SessionOpen:
		lines := []string{"opened by " + Caller(cmp.Or(r.Caller, new(trail.Caller))) + ", in " + word(r.Dir)}
		if r.Boundary != nil {
			lines = append(lines, Boundary(r.Boundary))
		}
		if r.Boundary != nil && r.Boundary.Network == "controlled" {
			lines = append(lines, policy(r))
		}
		return lines
	case trail.CommandStart:
		return commandStart(r, s)
	case trail.CommandEnd:
		return []string{ending(r) + ": " + s.command(r.Handle)}
	}
	line := oneLine(r, s)
	switch {
	case r.Error == "":
		return []string{line}
	case r.Error == trail.UnknownOutcome:
		return []string{"tried to " + line + ": " + plain(cmp.Or(r.Cause, r.Error)) + "; it may have happened, in part or whole"}
	case r.Stage == events.StageReply:
		return []string{"withheld the reply to " + line + ": " + plain(r.Error)}
	case unanswered(r):
		return []string{"no reply to " + line + ": " + plain(r.Error)}
	case r.Type == trail.Egress:
		return []string{"refused " + line + ": " + plain(r.Error)}
	}
	return []string{"failed to " + line + ": " + plain(r.Error)}
}

// unanswered reports whether a connection or request was allowed, and then failed on the way or at its host.
func unanswered(r *trail.Record) bool {
	return r.Type == trail.Egress && strings.HasPrefix(r.Error, "upstream_")
}

func oneLine(r *trail.Record, s *summary) string {
	switch r.Type {
	case trail.DaemonStart:
		p := cmp.Or(r.Program, new(trail.Program))
		return fmt.Sprintf("started with pid %d, %s", p.PID, Program(p))
	case trail.DaemonStop:
		return "stopped"
	case trail.Lost:
		return "LOST " + count(r.Count, "record") + ": " + Text(r.Cause)
	case trail.Refused:
		return "refused " + count(r.Count, "request") + " while the trail could not be written"
	case trail.SessionClose:
		return "closed after " + took(r) + ": " + Text(r.Cause)
	case trail.Policy:
		if r.Error != "" {
			return "change its network policy"
		}
		return "now " + policy(r)
	case trail.Signal:
		return "send " + plain(r.Signal) + " to: " + s.command(r.Handle)
	case trail.File:
		return fileLine(r, s)
	case trail.Egress:
		return egressLine(r)
	case trail.Port:
		return portLine(r)
	case trail.Desktop:
		return "use the desktop: " + plain(r.Action)
	case trail.Request:
		return "call " + word(r.Method)
	}
	return "a record of the type " + word(string(r.Type)) + ", which --json shows"
}

func took(r *trail.Record) string { return Duration(time.Duration(r.DurationMS) * time.Millisecond) }

func policy(r *trail.Record) string {
	var hosts []string
	for _, host := range slices.Concat(r.Allowed, r.Private) {
		if host = word(host); host == "*" {
			host = "any public host"
		}
		if !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return "may reach " + cmp.Or(strings.Join(hosts, ", "), "no host") + withSecrets(r)
}

func withSecrets(r *trail.Record) string {
	if len(r.Secrets) == 0 {
		return ""
	}
	return ", with " + words(r.Secrets, ", ")
}

func commandStart(r *trail.Record, s *summary) []string {
	lines := commandLines(r.Words, r.Script)
	for i := range lines {
		lines[i] = "> " + lines[i]
	}
	lines[0] = "$" + lines[0][1:]
	if r.CutBytes > 0 {
		lines = append(lines, "and "+count(r.CutBytes, "byte")+" more, which were not kept")
	}
	if r.Dir != "" && r.Dir != s.dir {
		lines = append(lines, "in "+s.path(r.Dir))
	}
	if r.Error != "" {
		lines = append(lines, ending(r))
	}
	return lines
}

func ending(r *trail.Record) string {
	switch {
	case r.Error != "":
		return "did not start (" + plain(r.Error) + ")"
	case r.Ending == "exit" && r.ExitCode != nil:
		return fmt.Sprintf("exit %d after %s", *r.ExitCode, took(r))
	case r.Ending == "signal" && r.Signal != "":
		return "ended by " + plain(r.Signal) + " after " + took(r)
	case r.Ending == "cancelled":
		return "cancelled after " + took(r)
	}
	return "ended by " + plain(r.Ending) + " after " + took(r)
}

func fileLine(r *trail.Record, s *summary) string {
	line := plain(r.Action) + " " + s.path(r.Path)
	switch {
	case r.To != "":
		line += " to " + s.path(r.To)
	case r.Bytes > 0:
		line += " (" + count(r.Bytes, "byte") + ")"
	case r.Count > 1:
		line += fmt.Sprintf(" (%d entries)", r.Count)
	}
	return line
}

func destination(r *trail.Record) string {
	if r.Port == 0 {
		return word(r.Host)
	}
	return word(net.JoinHostPort(r.Host, strconv.Itoa(int(r.Port))))
}

func egressLine(r *trail.Record) string {
	switch {
	case r.Method != "":
		return "request " + word(r.Method) + " " + destination(r) + " " + word(r.Path) + withSecrets(r)
	case r.Port == 0:
		return "lookup of " + destination(r)
	}
	return cmp.Or(plain(r.Action), "a") + " connection to " + destination(r)
}

func portLine(r *trail.Record) string {
	line := fmt.Sprintf("%s port %d", plain(r.Action), r.Port)
	if r.OuterPort != 0 {
		line += fmt.Sprintf(", the client's %d", r.OuterPort)
	}
	return line
}
