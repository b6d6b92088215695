// Package egress owns the controlled mode, in which a session reaches only what its policy allows, and
// uses secrets that it never sees.
//
// The session's network has no way out. The platform captures what is sent in it, package gateway judges
// and carries that, and package proxy deals with HTTP. This package joins them to a session.
package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"

	"github.com/hashicorp/go-hclog"

	"a13n-envd/eip"
	"a13n-envd/internal/confine"
	"a13n-envd/internal/events"
	"a13n-envd/internal/refusals"
	"a13n-envd/internal/registry"
	"a13n-envd/internal/sandbox"
	"a13n-envd/modules/egress/authority"
	"a13n-envd/modules/egress/dns"
	"a13n-envd/modules/egress/gateway"
	"a13n-envd/modules/egress/policy"
)

const (
	hostsPath      = "/etc/hosts"
	resolvConfPath = "/etc/resolv.conf"
)

// Module controls the sessions' traffic.
func Module() registry.Module {
	c := new(controller)
	return registry.Module{
		Name: "egress",
		Methods: []registry.Method{
			registry.Bind(eip.EgressUpdate, (*session).update, registry.ListedLast),
			registry.Bind(refusals.Method, (*session).takeRefusals, registry.Cleanup),
		},
		Calls:     captureCalls(),
		Configure: c.configure,
		Start:     c.start,
		Admit:     c.admit,
		SetUp:     c.setUp,
	}
}

type controller struct {
	log hclog.Logger
	// owner is nil if the device's owner has set no policy.
	owner   *policy.Owner
	machine gateway.Machine
	trust   *trust
	// hosts covers the machine's hosts file, unless it is nil.
	hosts []byte
}

func (c *controller) configure(device *registry.Device) (err error) {
	if device.Sandbox.EgressMode != sandbox.EgressControlled {
		return registry.Off("egress.mode is not controlled")
	}
	c.log = device.Log.Named("egress")
	if device.Sandbox.CiteOwnersPolicy() != "" {
		c.owner, err = policy.NewOwner(&device.Sandbox.Owner, device.Config.Environ, device.Config.Source)
	} else if device.Config.Connect {
		// The official client gives up without asking, so there will be no refusal to log.
		c.log.Warn("a Host that sends no egress policy, such as Harness UI, can open no session; give the device one of its own, as with --allow-host")
	}
	return err
}

func (c *controller) admit(p *eip.SessionOpenParams) error {
	if p.Egress != nil || c.owner != nil {
		return nil
	}
	c.log.Warn("a session was refused, since its Host sent no egress policy; give the device one of its own, as with --allow-host")
	return eip.Invalid("egress", eip.DetailMissingField, "is required, since this device's egress is controlled")
}

// start reads what sessions must not be able to change later, and finds out whether the kernel will do.
func (c *controller) start(ctx context.Context, device *registry.Device) (err error) {
	// Package http quotes a host's stray bytes there, which may hold a secret. The daemon has its own log.
	log.SetOutput(io.Discard)
	if c.machine.Roots, err = authority.ReadRoots(os.Getenv("SSL_CERT_FILE")); err != nil {
		return err
	}
	c.trust = findTrustStores(c.machine.Roots)
	if c.machine.Resolver, err = dns.ReadResolver(hostsPath, resolvConfPath); err != nil {
		return err
	}
	if err := c.machine.ReadOuterProxies(); err != nil {
		return err
	}
	// Neither in a sandbox nor without root can a session write to /etc.
	c.machine.Resolver.Follows = device.Sandbox.Restricted || os.Geteuid() != 0
	// Without a name, no line is the machine's own.
	ownName, _ := os.Hostname()
	if c.hosts, err = dns.SessionHosts(hostsPath, ownName, c.owner); err != nil {
		return err
	}
	if device.Sandbox.Foreground {
		// The one session opens at once, and is the trial.
		return nil
	}
	trial, err := device.Executors.New(ctx, "", func(setup confine.Setup) error {
		network, err := captureNetwork(ctx, setup)
		if err != nil {
			return err
		}
		return network.Close()
	})
	if failure, ok := errors.AsType[*eip.Error](err); ok {
		return errors.New(failure.Message)
	} else if err != nil {
		return err
	}
	return trial.Close(ctx)
}

func (c *controller) setUp(ctx context.Context, s *registry.Session, p *eip.SessionOpenParams, setup confine.Setup) (registry.State, error) {
	first, err := policy.New(p.Egress, c.owner)
	if err != nil {
		return nil, err
	}
	ca, err := authority.New("a13n-envd " + string(s.ID))
	if err != nil {
		return nil, err
	}
	network, err := captureNetwork(ctx, setup)
	if err != nil {
		return nil, err
	}
	c.trust.addTo(setup, ca)
	setup.AddFile(resolvConfPath, fmt.Appendf(nil, "nameserver %s\nsearch .\n", network.NameServer))
	if c.hosts != nil {
		setup.AddFile(hostsPath, c.hosts)
	}
	state := new(session)
	state.gateway = gateway.Start(gateway.Options{
		Machine: &c.machine, Network: network, Policy: first, Authority: ca, Log: c.log.With("session", s.ID),
		// Run shares stderr with its command, and lists the refusals when that has ended.
		Quiet: s.Command == "run",
		Publish: func(e events.Egress) {
			e.Session = s.ID
			state.refused.Note(e)
			events.Publish(&s.Events, e)
		},
		Failed: func(err error) {
			if s.Lifetime.Err() == nil {
				c.log.Warn("a session's network has failed", "session", s.ID, "error", err)
			}
			s.End("its network has failed: " + err.Error())
		},
	})
	return state, nil
}

type session struct {
	gateway *gateway.Gateway
	refused refusals.List
}

func (s *session) takeRefusals(context.Context, *eip.ContextParams) (refusals.Result, error) {
	return refusals.Result{Refusals: s.refused.Take()}, nil
}

func (s *session) update(_ context.Context, p *eip.EgressUpdateParams) (eip.EgressUpdateResult, error) {
	next, err := s.gateway.Update(p)
	if err != nil {
		return eip.EgressUpdateResult{}, err
	}
	return eip.EgressUpdateResult{Egress: next.Status()}, nil
}

// Variables implements [registry.VariableProvider].
func (s *session) Variables() (variables []registry.Variable) {
	fixed, optional := policy.TrustVariables()
	for i, name := range append(fixed, optional...) {
		variables = append(variables, registry.Variable{Name: name, Value: bundlePath, Fixed: i < len(fixed)})
	}
	for _, name := range slices.Sorted(maps.Keys(policy.TrustSettings())) {
		variables = append(variables, registry.Variable{Name: name, Value: settingsPath(name)})
	}
	for _, secret := range s.gateway.Policy().Secrets() {
		variables = append(variables, registry.Variable{Name: secret.Env, Value: secret.Sentinel, Fixed: true})
	}
	return variables
}

// Describe implements [registry.Describer].
func (s *session) Describe(descriptor *eip.SessionDescriptor) {
	descriptor.Egress = new(s.gateway.Policy().Status())
}

// Close implements [registry.State].
func (s *session) Close(context.Context) error {
	s.gateway.Close()
	return nil
}
