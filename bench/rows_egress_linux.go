package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/egress/testnet"
	"a13n-envd/test/rig"
)

const egressRowPrefix = "Controlled egress: "

// egressRows need root, as the published daemon does, and curl.
func egressRows(internet *testnet.Internet) []row {
	var rows []row
	add := func(name string, prepare func(*controlled) (workload, error)) {
		rows = append(rows, row{name: egressRowPrefix + name, extra: true, prepare: func(s *subject) (workload, error) {
			c, err := newControlled(s, internet)
			if err != nil {
				return nil, err
			}
			return prepare(c)
		}})
	}
	add("open a session", func(c *controlled) (workload, error) {
		return func() error {
			session, err := c.open()
			if err != nil {
				return err
			}
			return c.offTheClock(func() error { return session.Close(c.ctx) })
		}, nil
	})
	add("kept-alive HTTPS request", func(c *controlled) (workload, error) { return c.fetch(100, 20) })
	add("download 64 MiB", func(c *controlled) (workload, error) { return c.fetch(64<<20*c.scale, 1) })
	add("download 64 MiB, HTTP/1.1", func(c *controlled) (workload, error) { return c.fetch(64<<20*c.scale, 1, "--http1.1") })
	download := func(withSecret bool) func(*subject) (workload, error) {
		return func(s *subject) (workload, error) {
			c, err := newControlled(s, internet)
			if err != nil {
				return nil, err
			}
			c.noSecret = !withSecret
			return c.fetch(64<<20*c.scale, 1)
		}
	}
	return append(rows, row{name: egressRowPrefix + "a download beside a secret", goal: 0.8, prepare: download(true), peer: &peer{"no secret", download(false)}})
}

// withTestNetwork moves a run that has egress rows into a network of its own, where its hosts can look public.
func withTestNetwork(wanted func(row) bool, run func(egress []row) error) error {
	if testnet.Inside() {
		internet, err := testnet.Start()
		if err != nil {
			return err
		}
		return errors.Join(run(egressRows(internet)), internet.Close())
	}
	skipped := egressRows(nil)
	if os.Geteuid() == 0 && slices.ContainsFunc(skipped, wanted) {
		if status, err := testnet.Rerun(); status != 0 {
			return fmt.Errorf("exit status %d in the test network", status)
		} else if err == nil {
			return nil
		}
	}
	return run(skipped)
}

// controlled is a daemon in that mode, and a host to which its sessions may send one secret.
type controlled struct {
	*subject
	daemon *daemon
	host   *testnet.Host
	// noSecret makes sessions with no secret, whose commands send the value themselves.
	noSecret bool
}

func newControlled(s *subject, internet *testnet.Internet) (*controlled, error) {
	if _, err := exec.LookPath("curl"); err != nil || internet == nil {
		return nil, errSkipped
	}
	c := &controlled{subject: s, host: internet.NewHost("bench")}
	text := sourceLines(20_000)
	server, err := c.host.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.Query().Get("size"))
		if r.Header.Get("Authorization") != "Bearer "+benchSecret {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Length", strconv.Itoa(size))
		for ; size > 0; size -= len(text) {
			if _, err := w.Write(text[:min(size, len(text))]); err != nil {
				return
			}
		}
	}))
	if err != nil {
		return nil, err
	}
	s.afterRow(func() { server.Close() })
	c.daemon, err = s.launchForRow(rig.Config{"egress": rig.Config{"mode": "controlled"}})
	return c, err
}

const benchSecret = "sk-bench-4fA9c2Lq8ZrT1mXw7KdP0vB6nYs3HgEu"

func (c *controlled) open() (*client.Session, error) {
	policy := &eip.EgressPolicy{Destinations: eip.Destinations{Mode: eip.DestinationsAllowlist, Hosts: []string{c.host.Name}}}
	if !c.noSecret {
		policy.Secrets = []eip.Secret{{Env: "TOKEN", Value: benchSecret, InjectHosts: []string{c.host.Name}}}
	}
	return c.daemon.OpenWith(c.ctx, eip.SessionOpenParams{Egress: policy})
}

// fetch has curl make a connection and then some requests on it, and counts only its median for those.
func (c *controlled) fetch(size, requests int, options ...string) (workload, error) {
	session, err := c.open()
	if err != nil {
		return nil, err
	}
	c.afterRow(func() { session.Close(c.ctx) })
	script := fmt.Sprintf(`curl -sSf %s -H "Authorization: Bearer ${TOKEN-%s}" -w '%%{stderr}%%{size_download} %%{time_total}\n' '%s' '%s' >/dev/null`,
		strings.Join(options, " "), benchSecret, c.host.URL("/?size=0"), c.host.URL(fmt.Sprintf("/[1-%d]?size=%d", requests, size)))
	return func() error {
		began := time.Now()
		finished, err := session.Exec(c.ctx, client.Script(script))
		if err != nil {
			return err
		}
		var seconds []float64
		for line := range strings.Lines(string(finished.Stderr)) {
			if took, ok := strings.CutPrefix(strings.TrimSpace(line), strconv.Itoa(size)+" "); ok {
				parsed, _ := strconv.ParseFloat(took, 64)
				seconds = append(seconds, parsed)
			}
		}
		if slices.Sort(seconds); !finished.Succeeded() || len(seconds) != requests {
			return fmt.Errorf("curl: %s", finished.Stderr)
		}
		c.untimed += time.Since(began) - time.Duration(seconds[requests/2]*float64(time.Second))
		return nil
	}, nil
}
