// Package client talks to an EIP daemon, this one or the published one.
//
// [Start] launches a daemon and returns its [Device]; [Dial] reaches one that listens for HTTP, and a
// [Host] accepts those that dial in. A device opens a [Session], in which commands run and files are
// read and written. What has no helper of its own is one [Call] away:
//
//	result, err := client.Call(ctx, session, eip.FileStat, eip.FileStatParams{Path: "/etc/hosts"})
//
// A refusal is an [*eip.Error], which errors.Is matches by type, as in errors.Is(err, eip.Denied).
// Calls wait for a device that is busy, and over HTTP they outlast a lost connection.
// Devices and sessions are safe for concurrent use.
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"a13n-envd/eip"
)

// ErrClosed is wrapped by the error of a call whose connection has ended and could not be replaced.
// Whether it ran is unknown; sending it again with the same operation id tells.
var ErrClosed = errors.New("the connection to the daemon has ended")

// carrier is how a device is reached.
type carrier interface {
	// exchange sends a request and waits for the response with the same id.
	exchange(ctx context.Context, id string, request []byte) (response, error)
	// download attaches to a reader. Closing the stream before its end resets the transfer.
	download(ctx context.Context, session, handle eip.ID) (io.ReadCloser, error)
	// upload attaches to a writer.
	upload(ctx context.Context, session, handle eip.ID, frameBytes int) (uploadStream, error)
	Close() error
}

// uploadStream takes an upload's bytes. Closing it before it is sealed resets the transfer.
type uploadStream interface {
	io.WriteCloser
	// seal returns once the daemon has stored every byte.
	seal() error
}

// response is an envelope, and the buffer that it refers to.
type response struct {
	eip.Envelope
	buffer []byte
}

// Device is an initialized connection to a daemon.
type Device struct {
	// Descriptor is what the device said of itself.
	Descriptor eip.DeviceDescriptor
	// NoRetry has each request sent once, so that the caller sees busy and a lost connection for itself.
	// OnWait, unless it is nil, is told why a call has been waiting for some seconds.
	// BusyTimeout, unless it is zero, is how long a call waits for a busy device.
	// Set them before the device is shared.
	NoRetry     bool
	OnWait      func(cause error)
	BusyTimeout time.Duration

	carrier     carrier
	beforeClose func() error
	// lifetime ends at Close.
	lifetime context.Context
	end      context.CancelFunc
	lastID   atomic.Uint64
	// operationPrefix keeps this connection's operation ids apart from another's in the same session.
	operationPrefix string
	// unreachable is set from when a call gives up reconnecting until one is answered, so that others do not wait too.
	unreachable atomic.Bool
	extensions  atomic.Pointer[[]string]
}

type nameKey struct{}

// WithName returns a context in which [Start], [Dial] and [Connect] give the daemon this name for the client.
// The device's owner sees it in ps and log.
func WithName(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, nameKey{}, name)
}

// initialize takes over the carrier, and closes it if it fails.
func initialize(ctx context.Context, c carrier) (*Device, error) {
	d := &Device{carrier: c, operationPrefix: "op-" + rand.Text()[:12] + "-"}
	d.lifetime, d.end = context.WithCancel(context.Background())
	name, _ := ctx.Value(nameKey{}).(string)
	greeting, err := Call(ctx, d, eip.Initialize, eip.InitializeParams{
		SupportedVersions: []string{eip.Version},
		Client:            eip.ClientInfo{Name: cmp.Or(name, "a13n-envd-go"), Version: eip.Release},
	})
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.Descriptor = greeting.Descriptor
	return d, nil
}

// Close ends the connection. A daemon that was started for it exits, and Close reports how.
func (d *Device) Close() error {
	d.end()
	var err error
	if d.beforeClose != nil {
		err = d.beforeClose()
	}
	return errors.Join(err, d.carrier.Close())
}

// BeforeClose has Close call stop first, for a caller that has started a daemon on a network carrier.
// It must be called before the device is shared.
func (d *Device) BeforeClose(stop func() error) { d.beforeClose = stop }

// Offers reports whether the device advertises a method.
func (d *Device) Offers(method interface{ Signature() eip.Signature }) bool {
	return slices.Contains(d.Descriptor.AvailableMethods, method.Signature().Name)
}

// Extensions names the device's extension methods. The published daemon has none. It asks only once.
func (d *Device) Extensions(ctx context.Context) ([]string, error) {
	if known := d.extensions.Load(); known != nil {
		return *known, nil
	}
	described, err := Call(ctx, d, eip.ExtDescribe, eip.Empty{})
	if err != nil && !errors.Is(err, eip.MethodNotFound) {
		return nil, err
	}
	d.extensions.Store(&described.Methods)
	return described.Methods, nil
}

func (d *Device) nextID() string { return strconv.FormatUint(d.lastID.Add(1), 10) }

func (d *Device) address() (*Device, eip.ID) { return d, "" }
