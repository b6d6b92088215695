// Package refusals gathers what a session's network policy has refused, for the tools to explain.
package refusals

import (
	"net"
	"slices"
	"strconv"
	"sync"

	"a13n-envd/eip"
	"a13n-envd/internal/events"
)

// maxKept bounds what a command that tries many hosts can make us remember.
const maxKept = 32

// Method returns what a controlled session has been refused since it was last called.
var Method = eip.Method[eip.ContextParams, Result]{Name: "ext.egress_refusals", Class: eip.ActiveOnly}

// Result is that of [Method].
type Result struct {
	Refusals []Refusal `eip:"refusals"`
}

// Refusal has the facts of an [events.Egress] that was refused.
type Refusal struct {
	// Destination is a host, with its port unless the lookup was refused.
	Destination string `eip:"destination"`
	Reason      string `eip:"reason"`
	Detail      string `eip:"detail"`
	Remedy      string `eip:"remedy"`
}

// List keeps each different refusal once. Its zero value is ready for use.
type List struct {
	mu   sync.Mutex
	kept []Refusal
}

// Note keeps an event if it is a new refusal.
func (l *List) Note(e events.Egress) {
	if e.Refusal == "" {
		return
	}
	refusal := Refusal{Destination: e.Host, Reason: e.Refusal, Detail: e.Detail, Remedy: e.Remedy}
	if e.Port != 0 {
		refusal.Destination = net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port)))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.kept) < maxKept && !slices.Contains(l.kept, refusal) {
		l.kept = append(l.kept, refusal)
	}
}

// Take returns the refusals, oldest first, and forgets them.
func (l *List) Take() (kept []Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	kept, l.kept = l.kept, nil
	return kept
}

// Remedies returns the flags that would allow what was refused, each once.
func Remedies(refused []Refusal) (flags []string) {
	for _, refusal := range refused {
		if refusal.Remedy != "" && !slices.Contains(flags, refusal.Remedy) {
			flags = append(flags, refusal.Remedy)
		}
	}
	return flags
}
