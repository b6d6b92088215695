package mcp

import (
	"context"
	"slices"
	"sync"
)

// order makes tool calls start as they arrived, which the SDK does not. A model may send a write, an edit and
// a test run at once, and means them in that order. The zero value is ready for use.
type order struct {
	mu      sync.Mutex
	waiting []*turn
}

// turn is one call's place in the order.
type turn struct {
	order *order
	// come is closed once all earlier turns have been passed.
	come chan struct{}
}

func (o *order) join() *turn {
	o.mu.Lock()
	defer o.mu.Unlock()
	t := &turn{o, make(chan struct{})}
	if o.waiting = append(o.waiting, t); len(o.waiting) == 1 {
		close(t.come)
	}
	return t
}

func (t *turn) await(ctx context.Context) error {
	select {
	case <-t.come:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// pass lets the next call start. Passing twice is harmless.
func (t *turn) pass() {
	o := t.order
	o.mu.Lock()
	defer o.mu.Unlock()
	if i := slices.Index(o.waiting, t); i >= 0 {
		if o.waiting = slices.Delete(o.waiting, i, i+1); i == 0 && len(o.waiting) > 0 {
			close(o.waiting[0].come)
		}
	}
}

type turnKey struct{}

// passTurn is for a tool that goes on to wait or to read. Any other keeps its turn until it has been answered.
func passTurn(ctx context.Context) { ctx.Value(turnKey{}).(*turn).pass() }
