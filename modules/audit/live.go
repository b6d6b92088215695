package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"a13n-envd/modules/audit/trail"
	"a13n-envd/platform/control"
)

const (
	// listTimeout is how long a daemon has to describe itself, and killTimeout to end a session's commands.
	listTimeout = 3 * time.Second
	killTimeout = 15 * time.Second
)

// Daemon is a running daemon, as it describes itself.
type Daemon struct {
	trail.Program
	Started time.Time `json:"started"`
	// Trail is its trail's folder, if it keeps one, and Trouble says why that cannot be written.
	Trail    string    `json:"trail,omitzero"`
	Trouble  string    `json:"trail_trouble,omitzero"`
	Sessions []Session `json:"sessions"`

	address string
}

// Session is an open session.
type Session struct {
	ID       string          `json:"id"`
	Opened   time.Time       `json:"opened"`
	Dir      string          `json:"dir"`
	Caller   *trail.Caller   `json:"caller"`
	Boundary *trail.Boundary `json:"boundary"`
	Commands []Command       `json:"commands"`
}

// Command is one that is running. It has words or a script.
type Command struct {
	Handle  string    `json:"handle"`
	Started time.Time `json:"started"`
	Dir     string    `json:"dir"`
	Words   []string  `json:"words,omitempty"`
	Script  string    `json:"script,omitzero"`
}

// question is all that a tool sends on a connection. The answer is the [Daemon], once that has been done.
type question struct {
	Kill string `json:"kill,omitzero"`
}

// Daemons returns this account's running daemons, oldest first. Its error tells of any that did not answer.
func Daemons(ctx context.Context) ([]*Daemon, error) {
	addresses, err := control.Addresses()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	daemons, failures := make([]*Daemon, len(addresses)), make([]error, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() {
			d, err := ask(ctx, address, question{})
			if daemons[i] = d; !errors.Is(err, control.ErrGone) {
				failures[i] = err
			}
		})
	}
	asking.Wait()
	daemons = slices.DeleteFunc(daemons, func(d *Daemon) bool { return d == nil })
	slices.SortFunc(daemons, func(a, b *Daemon) int { return a.Started.Compare(b.Started) })
	return daemons, errors.Join(failures...)
}

// Kill ends one of the daemon's sessions, and waits until its commands are gone.
func (d *Daemon) Kill(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, killTimeout+listTimeout)
	defer cancel()
	switch after, err := ask(ctx, d.address, question{Kill: id}); {
	case errors.Is(err, control.ErrGone):
		// The daemon of run exits with its session.
		return nil
	case err != nil:
		return err
	case slices.ContainsFunc(after.Sessions, func(s Session) bool { return s.ID == id }):
		return fmt.Errorf("the session is closed, but not all that it ran had ended after %s; the daemon keeps trying", killTimeout)
	}
	return nil
}

func ask(ctx context.Context, address string, q question) (*Daemon, error) {
	conn, err := control.Dial(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the daemon at %s: %w", address, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	d := &Daemon{address: address}
	if err = json.MarshalWrite(conn, q); err == nil {
		err = json.UnmarshalDecode(jsontext.NewDecoder(conn), d)
	}
	switch {
	case err == nil:
		return d, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("the daemon at %s does not answer; it may be suspended", address)
	}
	// It has hung up, as one does that is exiting.
	return nil, control.ErrGone
}
