//go:build !noaudit

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"a13n-envd/internal/config"
	"a13n-envd/internal/state"
	"a13n-envd/modules/audit/story"
	"a13n-envd/modules/audit/trail"
)

// followInterval is how often --follow looks for more.
const followInterval = 200 * time.Millisecond

// logOptions are the flags of log.
type logOptions struct {
	stateDir, session, since string
	follow, asJSON, verify   bool
}

func (a *app) logCommand() *cobra.Command {
	o := new(logOptions)
	cmd := &cobra.Command{
		Use:   "log [flags]",
		Short: "Tell what sessions did, from the audit trail",
		Long: `Log tells what each session ran, read, changed and reached, oldest first, with a summary where it closes.
The trail has the files that a Host's own requests touched. What a command does to files is not seen.

A trail is kept by connect, mcp, and HTTP and reverse WebSocket daemons, and by anything else with --audit.`,
		Example: "  a13n-envd log --since 1h\n  a13n-envd log --follow\n  a13n-envd log --state-dir /var/lib/a13n-envd/state --verify",
		Args:    noStrayWords,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.log(cmd.OutOrStdout(), o) },
	}
	flags := cmd.Flags()
	flags.BoolVarP(&o.follow, "follow", "f", false, "go on with new records as they come")
	flags.StringVar(&o.session, "session", "", "tell only of this `SESSION`, as log and ps name it")
	flags.StringVar(&o.since, "since", "", "start at this `TIME`: 30m, 2d, 14:30, 2026-05-01 or 2026-05-01T14:30:00Z")
	flags.BoolVar(&o.asJSON, "json", false, "print the records as JSON lines")
	flags.BoolVar(&o.verify, "verify", false, "check the chain of hashes instead, and fail if it is broken")
	flags.StringVar(&o.stateDir, "state-dir", "", "read the trail in this `DIR` (default: the one that the variables imply, or ~/.a13n-envd)")
	return cmd
}

func (a *app) log(out io.Writer, o *logOptions) error {
	if o.verify && (o.follow || o.session != "" || o.since != "") {
		return errors.New("--verify checks the whole trail, so it takes no --follow, --session or --since")
	}
	since, err := parseSince(o.since, time.Now())
	if err != nil {
		return err
	}
	stateDir, err := state.Root(a.system, cmp.Or(o.stateDir, config.StateDirectoryOf(os.Getenv)), os.Getenv)
	if err != nil {
		return err
	}
	dir := trail.Dir(stateDir)
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		missing := fmt.Errorf("there is no trail in %q; run and cp keep one only with --audit, "+
			"and a13n-envd ps says where each running daemon keeps its own, for --state-dir", stateDir)
		if !o.follow {
			return missing
		}
		a.say("%v", missing)
	}
	if o.verify {
		return verifyTrail(out, dir, o.asJSON)
	}
	return a.printTrail(bufio.NewWriter(out), &trail.Reader{Dir: dir, Since: since}, o)
}

func (a *app) printTrail(out *bufio.Writer, reader *trail.Reader, o *logOptions) error {
	teller, found := story.New(out, time.Local), false
	visit := func(line *trail.Line) error {
		// Decoding is most of the work, and most lines are another session's.
		if o.session != "" && !bytes.Contains(line.Text, []byte(o.session)) && !bytes.Contains(line.Text, []byte(trail.Lost)) {
			return nil
		}
		switch record, err := line.Record(); {
		case err != nil && o.asJSON:
			a.say("%v", err)
		case err != nil:
			teller.Note(err.Error())
		case record.Time.Before(reader.Since):
		case o.session != "" && !story.IsSession(record.Session, o.session) && (record.Type != trail.Lost || !found):
		case o.asJSON:
			found = true
			_, err = out.Write(trail.EscapeJSON(line.Text))
			return err
		default:
			found = true
			teller.Tell(record)
		}
		return nil
	}
	for ; o.follow; time.Sleep(followInterval) {
		if err := reader.Read(visit); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		teller.Pause()
		if err := out.Flush(); err != nil {
			return err
		}
	}
	err := reader.Read(visit)
	teller.End()
	if err == nil && !found && o.session != "" {
		err = fmt.Errorf("the trail has nothing of a session %q; name it as log and ps do", o.session)
	}
	return cmp.Or(out.Flush(), err)
}

func verifyTrail(out io.Writer, dir string, asJSON bool) error {
	verdict, err := trail.Verify(dir)
	if err != nil {
		return err
	}
	if verdict.Breaks > 0 {
		err = fmt.Errorf("the trail has been altered: its chain breaks in %d of %d records", verdict.Breaks, verdict.Records)
	}
	if asJSON {
		return cmp.Or(err, printJSON(out, verdict))
	}
	for _, fault := range verdict.Faults {
		fmt.Fprintln(out, fault)
	}
	if err != nil {
		return err
	}
	if verdict.Records == 0 {
		return fmt.Errorf("the trail in %q is empty", dir)
	}
	fmt.Fprintf(out, "the chain holds through %d records, since %s\n", verdict.Records, verdict.Since.Local().Format(time.DateTime))
	if verdict.Rotated {
		fmt.Fprintln(out, "older files have been deleted, as they are when the trail is full")
	}
	if verdict.Lost > 0 {
		fmt.Fprintf(out, "records that the trail says were lost: %d\n", verdict.Lost)
	}
	_, err = fmt.Fprintf(out, "last hash: %s\nonly a copy of that hash, kept elsewhere, would show a cut end or a rewrite of the whole\n", verdict.LastHash)
	return err
}

// parseSince reads how long ago, or a time. Without a zone it is local, and without a day it is the latest such.
func parseSince(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
		if at, err := time.ParseInLocation(layout, now.Format(time.DateOnly)+" "+text, now.Location()); err == nil && at.After(now) {
			return at.AddDate(0, 0, -1), nil
		} else if err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("--since must be such as 30m, 2d, 14:30, 2026-05-01 or 2026-05-01T14:30:00Z, not %q", text)
}
