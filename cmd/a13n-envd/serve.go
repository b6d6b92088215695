package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"a13n-envd/internal/config"
	"a13n-envd/internal/dial"
	"a13n-envd/modules/transport"
)

// serve is the program with no command: a daemon on the carrier that the environment names.
func (a *app) serve(flags *config.Flags) error {
	ctx, d := untilSignalled(), a.daemon
	// A configuration that Hosts write keeps the start directory as its default, as the published daemon has it.
	if flags.Arguments("write") != nil || flags.Arguments("read") != nil {
		d.Defaults.Adjust = a.leaveHiddenStart
	}
	if err := d.Configure(config.Input{Environ: os.Environ(), Flags: flags}); err != nil {
		return err
	}
	if err := d.Lock(); err != nil {
		return err
	}
	switch err := d.Serve(ctx, d.ConfiguredCarrier); {
	case errors.Is(err, transport.ErrRefused):
		return fmt.Errorf("%w; check that A13N_ENVD_REVERSE_WS_CREDENTIAL_FILE holds the credential that the Host expects", err)
	case dial.Untrusted(err):
		return fmt.Errorf("%w; if the Host has a private CA, name its certificate in A13N_ENVD_REVERSE_WS_CA_FILE", err)
	default:
		return err
	}
}

// untilSignalled returns a context that ends at the first request to stop.
func untilSignalled() context.Context {
	ctx, stop := context.WithCancel(context.Background())
	signals := stopSignals()
	go func() {
		<-signals
		stop()
	}()
	return ctx
}

// stopSignals delivers the requests to stop, and any extra signals. Under nohup, SIGHUP is not one.
func stopSignals(extra ...os.Signal) <-chan os.Signal {
	wanted := append([]os.Signal{os.Interrupt, syscall.SIGTERM}, extra...)
	// The signal is caught rather than ignored, because commands would inherit an ignored signal.
	discarded := []os.Signal{syscall.SIGPIPE}
	if signal.Ignored(syscall.SIGHUP) {
		discarded = append(discarded, syscall.SIGHUP)
	} else {
		wanted = append(wanted, syscall.SIGHUP)
	}
	signal.Notify(make(chan os.Signal, 1), discarded...)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, wanted...)
	return signals
}
