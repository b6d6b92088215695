package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"a13n-envd/eip"
	"a13n-envd/internal/config"
	"a13n-envd/internal/sandbox"
)

// Owner is the policy of the device's owner. No session gets more, and one whose Host sends no policy gets
// all of it. It alone can grant private addresses and tunnels, and limit requests.
type Owner struct {
	allowed hostList
	// private are the entries of allowed that may have private addresses.
	private  hostList
	ranges   []netip.Prefix
	tunnels  []string
	requests []requestRule
	secrets  []*Secret
}

// NewOwner checks the owner's policy, and reads its secrets from environ. In errors, source names a key.
func NewOwner(written *sandbox.OwnersPolicy, environ []string, source func(key string) string) (*Owner, error) {
	o := new(Owner)
	for _, list := range []struct {
		key     string
		entries []string
		add     func(string) error
	}{
		{sandbox.KeyAllowHosts, written.Hosts, o.addHost},
		{sandbox.KeyAllowPrivate, written.Private, o.addPrivate},
		{sandbox.KeyAllowRequests, written.Requests, o.addRequest},
		{sandbox.KeyTunnels, written.Tunnels, o.addTunnel},
	} {
		for _, entry := range list.entries {
			if err := list.add(entry); err != nil {
				return nil, fmt.Errorf("%s %q %w", source(list.key), config.Abbreviate(entry), err)
			}
		}
	}
	for _, binding := range written.Secrets {
		if err := o.addSecret(binding, environ, source(sandbox.KeySecrets)); err != nil {
			return nil, err
		}
	}
	if len(o.allowed.rules) > maxRules || len(o.secrets) > maxSecrets {
		return nil, fmt.Errorf("an egress policy may have %d hosts and %d secrets at most", maxRules, maxSecrets)
	}
	return o, nil
}

func (o *Owner) allow(r rule) {
	if !slices.Contains(o.allowed.rules, r) {
		o.allowed.rules = append(o.allowed.rules, r)
	}
}

func (o *Owner) addHost(entry string) error {
	if entry == "*" {
		o.allowed.anyName = true
	} else if r, err := parseRule(entry); err != nil {
		return err
	} else if r.Address.IsValid() && !Public(r.Address) {
		return errors.New("is an address that is not public; --allow-private takes private ones")
	} else {
		o.allow(r)
	}
	if o.allowed.anyName && slices.ContainsFunc(o.allowed.rules, func(r rule) bool { return r.Name != "" }) {
		return errors.New("is one too many: '*' allows every name, and cannot be combined with other hosts, except addresses")
	}
	return nil
}

func (o *Owner) addPrivate(entry string) error {
	const refusal = "is not private. Loopback and link-local addresses are never allowed, and --allow-host takes public ones"
	if prefix, err := netip.ParsePrefix(entry); err == nil {
		if !slices.ContainsFunc(privateRanges, prefix.Overlaps) {
			return errors.New(refusal)
		}
		o.ranges = append(o.ranges, prefix.Masked())
		return nil
	}
	r, err := parseRule(entry)
	if err != nil {
		return err
	}
	if r.Address.IsValid() && !Private(r.Address) {
		return errors.New(refusal)
	}
	o.allow(r)
	o.private.rules = append(o.private.rules, r)
	return nil
}

func (o *Owner) addRequest(entry string) error {
	request, err := parseRequestRule(entry)
	if err != nil {
		return err
	}
	o.requests = append(o.requests, request)
	o.allow(rule{Name: request.host, Port: PortHTTP})
	o.allow(rule{Name: request.host, Port: PortHTTPS})
	return nil
}

func (o *Owner) addTunnel(entry string) error {
	host, onePort := strings.CutSuffix(entry, ":443")
	pattern, err := parsePattern(host)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(o.requests, func(r requestRule) bool { return covers(r.host, pattern) || covers(pattern, r.host) }) {
		return errors.New("has a rule for its requests too, and a tunnel's requests cannot be checked")
	}
	o.tunnels = append(o.tunnels, pattern)
	if onePort {
		o.allow(rule{Name: pattern, Port: PortHTTPS})
	} else {
		o.allow(rule{Name: pattern})
	}
	return nil
}

// addSecret joins the hosts of a variable that is named again.
func (o *Owner) addSecret(binding sandbox.SecretBinding, environ []string, source string) error {
	given, err := binding.Read(environ)
	if err != nil {
		return fmt.Errorf("%s %w", source, err)
	}
	name := source + " " + given.Env
	if len(given.InjectHosts) == 0 {
		return fmt.Errorf("%s has no hosts", name)
	}
	secret, err := parseSecret(given, name, "the value of "+given.Env,
		func(i int) string { return fmt.Sprintf("host %d of %s", i+1, name) }, o.checkSecretHost)
	if failure, ok := errors.AsType[*eip.Error](err); ok {
		return errors.New(failure.Message)
	}
	for _, host := range secret.hosts {
		o.allow(rule{Name: host, Port: PortHTTPS})
	}
	if i := slices.IndexFunc(o.secrets, func(s *Secret) bool { return s.Env == secret.Env }); i >= 0 {
		o.secrets[i].hosts = sortedSet(append(o.secrets[i].hosts, secret.hosts...))
	} else {
		o.secrets = append(o.secrets, secret)
	}
	return nil
}

func (o *Owner) checkSecretHost(pattern string) error {
	if o.isTunnel(pattern) {
		return errors.New("is a tunnel, through which no secret can be sent")
	}
	return nil
}

func (o *Owner) isTunnel(name string) bool {
	return o != nil && slices.ContainsFunc(o.tunnels, func(pattern string) bool { return covers(pattern, name) })
}

func (o *Owner) hasSecret(env string) bool {
	return o != nil && slices.ContainsFunc(o.secrets, func(s *Secret) bool { return s.Env == env })
}

// limits reports whether a name may get only some requests.
func (o *Owner) limits(name string) bool {
	return o != nil && slices.ContainsFunc(o.requests, func(r requestRule) bool { return covers(r.host, name) })
}

func (o *Owner) admits(to Destination) bool {
	if o.limits(to.Name) && to.Port != 0 {
		// Another port, such as SSH's, would get round the rules, so it has to be listed by its number.
		return slices.ContainsFunc(o.allowed.rules, func(r rule) bool { return r.Port == to.Port && r.admits(to) })
	}
	return o.allowed.admits(to) || !to.IsName() && o.Grants(to, to.Address)
}

// Grants reports whether a destination may have this private address. A nil Owner grants none.
func (o *Owner) Grants(to Destination, address netip.Addr) bool {
	return o != nil && Private(address) &&
		(o.private.admits(to) || o.private.admits(Destination{Address: address, Port: to.Port}) || within(o.ranges, address))
}

// narrow returns the part of a Host's list that the owner allows.
func (o *Owner) narrow(asked *hostList) hostList {
	both := hostList{anyName: asked.anyName && o.allowed.anyName}
	for _, own := range o.allowed.rules {
		if asked.anyName && own.Name != "" {
			both.rules = append(both.rules, own)
		}
	}
	for _, r := range asked.rules {
		if o.allowed.anyName && r.Name != "" || within(o.ranges, r.Address) {
			both.rules = append(both.rules, r)
			continue
		}
		for _, own := range o.allowed.rules {
			if common, ok := r.intersect(own); ok {
				both.rules = append(both.rules, common)
			}
		}
	}
	return both
}
