package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/internal/config"
	"a13n-envd/internal/events"
	"a13n-envd/internal/refusals"
	"a13n-envd/internal/sandbox"
)

// isClientPolicyFlag reports whether a flag of the owner's policy also makes sense for a remote device, which
// gets it as the session's policy.
func isClientPolicyFlag(name string) bool { return name == "allow-host" || name == "secret" }

// clientPolicy is what --allow-host and --secret ask of a remote device.
type clientPolicy struct {
	eip.EgressPolicy
	// origins names the flag behind each field of the policy, for the device's complaints.
	origins map[string]string
}

// newClientPolicy returns nil if neither flag was given.
func newClientPolicy(settings *config.Flags) (*clientPolicy, error) {
	arguments, bindings := settings.Arguments("allow-host"), settings.Arguments("secret")
	if arguments == nil && bindings == nil {
		return nil, nil
	}
	p := &clientPolicy{origins: map[string]string{"egress": "--allow-host or --secret"}}
	p.Destinations.Mode = eip.DestinationsAllowlist
	hosts := strings.FieldsFunc(strings.Join(arguments, ","), func(r rune) bool { return r == ',' })
	if slices.Contains(hosts, "*") {
		if len(hosts) > 1 {
			return nil, errors.New("--allow-host '*' allows every name, and cannot be combined with other hosts")
		}
		p.Destinations.Mode = eip.DestinationsPublic
	}
	for _, host := range hosts {
		p.allow(host, fmt.Sprintf("--allow-host %q", host))
	}
	for _, binding := range bindings {
		if err := p.addSecret(binding); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *clientPolicy) allow(host, origin string) {
	if list := &p.Destinations; list.Mode == eip.DestinationsAllowlist {
		p.origins[fmt.Sprintf("egress.destinations.hosts.%d", len(list.Hosts))] = origin
		list.Hosts = append(list.Hosts, host)
	}
}

// addSecret quotes only the variable's name, since the rest may be the secret itself, typed by mistake.
func (p *clientPolicy) addSecret(argument string) error {
	binding, err := sandbox.ParseSecret(argument)
	if err != nil {
		return err
	}
	secret, err := binding.Read(os.Environ())
	if err != nil {
		return fmt.Errorf("--secret %w", err)
	}
	field := fmt.Sprintf("egress.secrets.%d.", len(p.Secrets))
	p.origins[field+"env"], p.origins[field+"value"] = "--secret "+secret.Env, "the value of "+secret.Env
	for i, host := range secret.InjectHosts {
		origin := fmt.Sprintf("host %d of --secret %s", i+1, secret.Env)
		p.origins[fmt.Sprintf("%sinject_hosts.%d", field, i)] = origin
		p.allow(host+":443", origin)
	}
	p.Secrets = append(p.Secrets, secret)
	return nil
}

// explain restates a complaint about the policy in terms of the flags.
func (p *clientPolicy) explain(err error) error {
	if refusal, ok := errors.AsType[*eip.Error](err); ok && p.origins[refusal.Data.Field] != "" {
		return errors.New(strings.Replace(refusal.Message, refusal.Data.Field, p.origins[refusal.Data.Field], 1))
	}
	return err
}

// openSession sends a remote device the policy that the flags ask for. A private daemon has them as its owner's.
func (a *app) openSession(ctx context.Context, r *deviceFlags, device *client.Device, params eip.SessionOpenParams) (*client.Session, error) {
	// A controlled device with no owner's policy needs one of ours. With no hosts given, nothing is allowed.
	nothing := &eip.EgressPolicy{Destinations: eip.Destinations{Mode: eip.DestinationsAllowlist}}
	if r.isRemote() {
		policy, err := newClientPolicy(r.settings)
		if err != nil {
			return nil, err
		}
		if policy != nil {
			params.Egress = &policy.EgressPolicy
			session, err := device.OpenWith(ctx, params)
			return session, policy.explain(err)
		}
	} else if own := a.daemon.Sandbox; own.EgressMode == sandbox.EgressControlled && own.CiteOwnersPolicy() == "" {
		params.Egress = nothing
	}
	session, err := device.OpenWith(ctx, params)
	if refusal, ok := errors.AsType[*eip.Error](err); ok && refusal.Data.Field == "egress" && params.Egress == nil {
		// Only this refusal tells that a remote device has no owner's policy.
		params.Egress = nothing
		return device.OpenWith(ctx, params)
	}
	return session, err
}

// watchRefusals returns a function that lists what the private daemon has refused since.
func (a *app) watchRefusals() (list func()) {
	var refused refusals.List
	events.On(&a.daemon.Events, refused.Note)
	return func() { a.sayRefusals(refused.Take(), false) }
}

// askRefusals returns what the session has been refused since the last time. It returns none if the device
// does not tell, as the published daemon does not.
func askRefusals(ctx context.Context, session *client.Session) []refusals.Refusal {
	if session.Descriptor.Boundary.Egress != eip.EgressControlled {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	result, _ := client.Call(ctx, session, refusals.Method, eip.ContextParams{})
	return result.Refusals
}

// sayRefusals ends with the flags that would allow what was refused.
func (a *app) sayRefusals(refused []refusals.Refusal, remote bool) {
	for _, refusal := range refused {
		// Where a flag was simply missing, that flag says it all. A remote session has two policies that may lack it.
		if remote || refusal.Remedy == "" || refusal.Reason != "not_allowed" {
			a.say("%s", printable(fmt.Sprintf("refused %s: %s (%s)", refusal.Destination, refusal.Detail, refusal.Reason)))
		}
	}
	remedy := "add"
	if remote {
		remedy = "the policy needs"
	}
	if flags := refusals.Remedies(refused); flags != nil {
		a.say("some network access was refused; to allow it, %s: %s", remedy, printable(strings.Join(flags, " ")))
	}
}
