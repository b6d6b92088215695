package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"syscall"
	"time"

	"a13n-envd/eip"
	"a13n-envd/internal/dial"
)

const (
	firstPause   = 5 * time.Millisecond
	longestPause = time.Second
	// noticeAfter is how long a call waits before [Device.OnWait] is told.
	noticeAfter = 2 * time.Second
	// refusalTimeout is how long nothing may listen at the device's address. That is enough for a tunnel
	// to restart, while a daemon that has exited took its sessions with it.
	refusalTimeout = 20 * time.Second
	// greetingTimeout is how long a new device may cut connections, as a daemon does under a flood of them.
	greetingTimeout = 2 * time.Second
)

// final marks an error after which no further attempt is made.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// Retry calls try until it is neither refused as busy nor cut off from a device that can be reached again.
// [Call] does this for one request. Use Retry for a whole transfer, which has to start again if it is cut.
func (s *Session) Retry(ctx context.Context, try func() error) error {
	return s.device.retry(ctx, true, try)
}

// retry is [Session.Retry]. Unless try is repeatable, it is tried again only if it is known to have done nothing.
func (d *Device) retry(ctx context.Context, repeatable bool, try func() error) error {
	var waitingSince, failingSince time.Time
	told := false
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		err := try()
		if _, isFinal := errors.AsType[final](err); err == nil || isFinal || d.NoRetry || ctx.Err() != nil {
			return err
		}
		// An attempt that reached the device and lasted shows that it was there, so this is a new wait.
		if waitingSince.IsZero() || time.Since(began) > longestPause && reached(err) {
			waitingSince, failingSince, pause = time.Now(), time.Time{}, firstPause
		}
		switch {
		case errors.Is(err, eip.Busy) && d.BusyTimeout > 0 && time.Since(waitingSince) > d.BusyTimeout:
			// It is final, so that a Retry around this call does not begin the wait again.
			return final{err}
		case errors.Is(err, eip.Busy):
			failingSince = time.Time{}
		case !repeatable || !d.canReconnect(err):
			return err
		case failingSince.IsZero():
			failingSince = time.Now()
		case time.Since(failingSince) > d.reconnectTimeout(err):
			d.unreachable.Store(true)
			return err
		}
		if !told && d.OnWait != nil && time.Since(waitingSince) > noticeAfter {
			told = true
			d.OnWait(err)
		}
		if sleep(ctx, pause) != nil {
			return fmt.Errorf("%w while waiting for the device: %w", ctx.Err(), err)
		}
	}
}

// sleep waits for a random part of pause, so that callers who failed together do not return together.
func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause/2 + rand.N(pause/2)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// canReconnect reports whether err is a lost connection that another may replace. Only HTTP has others.
func (d *Device) canReconnect(err error) bool {
	_, isHTTP := d.carrier.(*httpCarrier)
	// A device that has never answered is more likely misnamed than interrupted.
	isNew := d.Descriptor.DeviceID == ""
	return isHTTP && errors.Is(err, ErrClosed) && !d.unreachable.Load() && (!isNew || reached(err) && !dial.RejectedTLS(err))
}

// reached reports whether a request that failed had a connection to the device, as far as can be told.
func reached(err error) bool {
	_, unconnected := errors.AsType[connectError](err)
	_, fromProxy := errors.AsType[statusError](err)
	return !unconnected && !fromProxy
}

// reconnectTimeout is usually as long as the device keeps a session that it does not hear from.
func (d *Device) reconnectTimeout(err error) time.Duration {
	const refusedOnWindows = syscall.Errno(10061)
	switch {
	case d.Descriptor.DeviceID == "":
		return greetingTimeout
	case errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, refusedOnWindows):
		return refusalTimeout
	}
	return time.Duration(min(d.Descriptor.Lifecycle.IdleTimeoutMS, math.MaxInt32)) * time.Millisecond
}
