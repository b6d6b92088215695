package gateway

import (
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"a13n-envd/internal/events"
	"a13n-envd/modules/egress/policy"
)

// In each period, a session's log gets each different refusal once, and only so many.
const (
	logPeriod      = 5 * time.Second
	linesPerPeriod = 32
)

// reporter publishes all of a session's traffic, and logs what was refused.
type reporter struct {
	log     hclog.Logger
	quiet   bool
	publish func(events.Egress)

	mu      sync.Mutex
	began   time.Time
	logged  map[loggedRefusal]bool
	dropped int
}

type loggedRefusal struct {
	to      policy.Destination
	refusal policy.Refusal
}

func (r *reporter) lookup(name string, err error) {
	r.report(policy.Destination{Name: name}, events.Egress{Protocol: events.DNS}, err)
}

func (r *reporter) stream(to policy.Destination, err error) {
	r.report(to, events.Egress{Protocol: events.TCP}, err)
}

func (r *reporter) inspected(to policy.Destination, err error) {
	r.report(to, events.Egress{Protocol: events.TCP, Stage: events.StageInspected}, err)
}

func (r *reporter) flow(to policy.Destination, err error) {
	r.report(to, events.Egress{Protocol: events.UDP}, err)
}

// report completes an event, which is of allowed traffic if err is nil. An error that is no refusal, as
// when the session closes, is not reported.
func (r *reporter) report(to policy.Destination, event events.Egress, err error) {
	event.Host, event.Port = to.Host(), to.Port
	if refusal, ok := errors.AsType[*policy.Refusal](err); ok {
		event.Refusal, event.Detail, event.Remedy = string(refusal.Reason), refusal.Detail, refusal.Remedy
		r.logRefusal(to, refusal)
	} else if err != nil {
		return
	}
	r.publish(event)
}

func (r *reporter) logRefusal(to policy.Destination, refusal *policy.Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.began) > logPeriod {
		r.began, r.logged = time.Now(), map[loggedRefusal]bool{}
	}
	entry := loggedRefusal{to, *refusal}
	if r.logged[entry] {
		return
	}
	if len(r.logged) == linesPerPeriod {
		r.dropped++
		return
	}
	r.logged[entry] = true
	var port any = to.Port
	if to.Port == 0 {
		port = "dns"
	}
	fields := []any{"host", to.Host(), "port", port, "reason", string(refusal.Reason), "detail", refusal.Detail}
	if refusal.Remedy != "" {
		fields = append(fields, "allow_with", refusal.Remedy)
	}
	if r.dropped > 0 {
		fields, r.dropped = append(fields, "not_logged", r.dropped), 0
	}
	level := hclog.Warn
	if r.quiet {
		level = hclog.Info
	}
	r.log.Log(level, "egress refused", fields...)
}
