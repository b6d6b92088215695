package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/internal/config"
	"a13n-envd/internal/dial"
	"a13n-envd/internal/events"
	"a13n-envd/modules/ports"
)

// closeTimeout bounds the closing of a session on a device that may have gone.
const closeTimeout = 5 * time.Second

// deviceFlags says which device a tool works on: the HTTP daemon at --url, a saved one, or else one of its own.
type deviceFlags struct {
	settings       *config.Flags
	endpoint       client.Endpoint
	credentialFile string
	savedName      string
	ports          ports.Request
	busyTimeout    time.Duration
	// local has the flags that configure a daemon of its own, and remote those that go with --url.
	local, remote []*pflag.Flag
	url, saved    *pflag.Flag
}

// addFlags treats every flag that the command already has as one that configures the local daemon.
func (r *deviceFlags) addFlags(cmd *cobra.Command, omit ...string) {
	flags := cmd.Flags()
	r.settings.AddTo(flags, omit...)
	flags.VisitAll(func(flag *pflag.Flag) { r.local = append(r.local, flag) })
	r.addEndpointFlags(flags)
	flags.StringVar(&r.savedName, "device", "", "use the HTTP daemon that \"a13n-envd devices\" has saved under this `NAME`")
	r.url, r.saved = flags.Lookup("url"), flags.Lookup("device")
	r.remote = []*pflag.Flag{flags.Lookup("credential-file"), flags.Lookup("ca-file"), flags.Lookup("private-link")}
}

func (r *deviceFlags) addEndpointFlags(flags *pflag.FlagSet) {
	flags.StringVar(&r.endpoint.URL, "url", "", "use the HTTP daemon at this `URL`, such as https://device.example.com:8443")
	flags.StringVar(&r.credentialFile, "credential-file", "", "`file` that holds that daemon's credential")
	flags.StringVar(&r.endpoint.CAFile, "ca-file", "", "PEM `file` of roots to trust for it, besides the system's")
	flags.BoolVar(&r.endpoint.PrivateLink, "private-link", false, "allow http:// to an address that is not loopback")
}

func (r *deviceFlags) isRemote() bool { return r.endpoint.URL != "" || r.savedName != "" }

// validate refuses a flag that would have no effect: one may have been meant as a boundary.
func (r *deviceFlags) validate() error {
	chosen := r.url
	if r.saved.Changed {
		chosen = r.saved
	}
	switch {
	case r.url.Changed && r.saved.Changed:
		return errors.New("--url and --device each name a device; give one")
	case chosen.Changed && !r.isRemote():
		// An empty value may come from an unset variable. Work meant for a remote device must not run locally.
		return fmt.Errorf("--%s is empty", chosen.Name)
	}
	for _, flag := range r.remote {
		if flag.Changed && !r.url.Changed {
			return fmt.Errorf("--%s needs --url", flag.Name)
		}
	}
	for _, flag := range r.local {
		if flag.Changed && r.isRemote() && !isClientPolicyFlag(flag.Name) {
			return fmt.Errorf("--%s cannot be used with --%s, since that device has its own configuration", flag.Name, chosen.Name)
		}
	}
	if r.url.Changed && r.credentialFile == "" {
		return errors.New("--url needs --credential-file")
	}
	return nil
}

// dial reaches the remote device, and leaves r.endpoint complete.
func (a *app) dial(ctx context.Context, r *deviceFlags) (device *client.Device, err error) {
	const timeout = 15 * time.Second
	daemon, credential := "the daemon at --url", "in "+r.credentialFile
	if r.savedName != "" {
		daemon, credential = "the device "+r.savedName, "that is saved for "+r.savedName+"; save the device again"
		r.endpoint, err = a.savedEndpoint(r.savedName)
	} else if r.endpoint.Credential, err = config.ReadCredential(r.credentialFile); err != nil {
		err = fmt.Errorf("--credential-file: %w", err)
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch device, err = client.Dial(ctx, r.endpoint); {
	case err == nil:
		device.OnWait = a.sayWaiting()
	case errors.Is(err, client.ErrUnauthorized):
		err = fmt.Errorf("%w %s", err, credential)
	case errors.Is(err, client.ErrUnencrypted):
		err = fmt.Errorf("%w, or --private-link if you vouch for the network", err)
	case dial.Untrusted(err):
		err = fmt.Errorf("%s has a certificate from an unknown authority; give that authority's certificate with --ca-file", daemon)
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("%s did not answer within %s", daemon, timeout)
	case errors.Is(err, client.ErrClosed):
		err = fmt.Errorf("%s cannot be reached: %s", daemon, strings.TrimPrefix(err.Error(), client.ErrClosed.Error()+": "))
	}
	return device, err
}

// sayWaiting returns what explains a wait for the device. Many calls may be waiting, so it speaks seldom.
func (a *app) sayWaiting() func(cause error) {
	var mu sync.Mutex
	var last time.Time
	return func(cause error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(last) > time.Minute {
			last = time.Now()
			a.say("waiting for the device: %s", printable(cause.Error()))
		}
	}
}

// inSession opens a session on the device, and afterwards ends it, with all that still runs in it.
func (a *app) inSession(ctx context.Context, r *deviceFlags, params eip.SessionOpenParams, use func(*client.Device, *client.Session) error) (err error) {
	if err := r.validate(); err != nil {
		return err
	}
	ctx = client.WithName(ctx, eip.ServerName+" "+a.daemon.Command)
	var closed atomic.Pointer[events.SessionClosed]
	events.On(&a.daemon.Events, func(e events.SessionClosed) { closed.Store(&e) })
	var device *client.Device
	if r.isRemote() {
		device, err = a.dial(ctx, r)
	} else {
		device, err = a.daemon.Private(context.WithoutCancel(ctx), r.settings)
	}
	if err != nil {
		return err
	}
	defer func() {
		// A private daemon tells why its session closed only as it shuts down.
		if err = cmp.Or(device.Close(), err); errors.Is(err, errSessionEnded) {
			err = explainEnd(closed.Load())
		}
	}()
	device.BusyTimeout = r.busyTimeout
	session, err := a.openSession(ctx, r, device, params)
	if err != nil {
		return err
	}
	err = a.withPorts(ctx, r, session, func() error { return use(device, session) })
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	switch closeErr := session.Close(closing); {
	case errors.Is(closeErr, eip.NotInitialized):
		if errors.Is(err, eip.NotInitialized) || errors.Is(err, eip.Cancelled) {
			return errSessionEnded
		}
	case closeErr != nil && r.isRemote():
		a.say("the session could not be closed, and will expire by itself: %v", closeErr)
	}
	return err
}

var errSessionEnded = errors.New("the session was ended")

// explainEnd is given nil for a remote device, which tells a client no cause.
func explainEnd(closed *events.SessionClosed) error {
	if closed != nil {
		return fmt.Errorf("%w: %s", errSessionEnded, closed.Cause)
	}
	return fmt.Errorf("%w on the device: its owner killed it or stopped the daemon, or it expired; a13n-envd log there says which", errSessionEnded)
}

// addToolFlags leaves out the flags that mean nothing for a daemon that no Host sees, and shows that daemon's defaults.
func (r *deviceFlags) addToolFlags(cmd *cobra.Command) {
	r.addFlags(cmd, "device-id", "name", "description", "computer-use")
	cmd.Flag("log-level").DefValue = "warn"
	cmd.Flag("view").DefValue = "developer"
}
