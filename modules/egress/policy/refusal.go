package policy

import (
	"net/netip"
	"strings"

	"a13n-envd/internal/config"
)

// Reason is the kind of a refusal, as the log and the X-Envd-Egress header spell it.
type Reason string

// The reasons.
const (
	NotAllowed          Reason = "not_allowed"
	RequestNotAllowed   Reason = "request_not_allowed"
	AddressNotPublic    Reason = "address_not_public"
	HostMismatch        Reason = "host_mismatch"
	SecretNotBound      Reason = "secret_not_bound"
	SecretRetired       Reason = "secret_retired"
	SecretNeedsHTTPS    Reason = "secret_needs_https"
	SecretMisplaced     Reason = "secret_misplaced"
	UnsupportedProtocol Reason = "unsupported_protocol"
	ProxyRefused        Reason = "proxy_refused"
	UpstreamTLS         Reason = "upstream_tls"
	UpstreamUnreachable Reason = "upstream_unreachable"
)

// Refusal says why traffic went no further.
type Refusal struct {
	Reason Reason
	// Detail is shown to the command and logged, so it never quotes what a host sent.
	Detail string
	// Remedy is the flag that would allow the traffic, as it is typed in a shell, or empty if none would.
	Remedy string
}

// Refuse returns a *Refusal that no flag cures.
func Refuse(reason Reason, detail string) error { return &Refusal{Reason: reason, Detail: detail} }

// NeedsTunnel returns a refusal that relaying the connection untouched would cure. A host with rules or secrets
// cannot be a tunnel.
func (p *Policy) NeedsTunnel(to Destination, reason Reason, detail string) *Refusal {
	refusal := &Refusal{Reason: reason, Detail: detail}
	if to.Port == PortHTTPS && !p.owner.limits(to.Name) && !p.HasSecretFor(to) {
		refusal.Remedy = "--tunnel " + to.Name
	}
	return refusal
}

func (r *Refusal) Error() string {
	if r.Remedy != "" {
		return string(r.Reason) + ": " + r.Detail + "; " + r.Remedy + " would allow it"
	}
	return string(r.Reason) + ": " + r.Detail
}

// Check refuses a destination that is not allowed. Port 0 asks whether any port of a name is.
func (p *Policy) Check(to Destination) error {
	if p.Allows(to) {
		return nil
	}
	whose := "the session's policy"
	if p.owner != nil && !p.owner.admits(to) {
		whose = "the owner's policy"
	}
	entry := config.ShellWord(rule(to).String())
	switch {
	case !to.IsName() && !p.Reachable(to, to.Address):
		return notPublic(to, to.Address, "the address is not public")
	case !to.IsName():
		return &Refusal{NotAllowed, whose + " does not list this address and port; connect by name", "--allow-host " + entry}
	case p.Allows(Destination{Name: to.Name}):
		return &Refusal{NotAllowed, whose + " does not allow this port of the host", "--allow-host " + entry}
	}
	return &Refusal{NotAllowed, whose + " does not allow this host", "--allow-host " + to.Name}
}

// CheckName refuses a name of which no port is allowed.
func (p *Policy) CheckName(name string) error { return p.Check(Destination{Name: name}) }

// CheckDatagrams is Check for UDP. HTTP/3 would get round the proxy, so it is refused where the proxy has
// work to do. Clients then fall back to TCP.
func (p *Policy) CheckDatagrams(to Destination) error {
	if err := p.Check(to); err != nil || !p.Inspects(to) {
		return err
	}
	if p.owner.limits(to.Name) || p.HasSecretFor(to) {
		return Refuse(UnsupportedProtocol, "HTTP/3 is not carried to a host with secrets or rules for its requests")
	}
	return nil
}

// CheckAddress refuses an address of an allowed name, unless it is public or the owner grants it.
func (p *Policy) CheckAddress(to Destination, address netip.Addr) error {
	if p.Reachable(to, address) {
		return nil
	}
	return notPublic(to, address, "the name resolves to an address that is not public")
}

// CheckUnresolved judges a name that only an outer proxy can resolve, by its looks alone.
func (p *Policy) CheckUnresolved(to Destination) error {
	last := to.Name[strings.LastIndexByte(to.Name, '.')+1:]
	switch {
	case last == "localhost" || '0' <= last[0] && last[0] <= '9':
		// A proxy may read 127.1 or 0x7f000001 as an address.
		return Refuse(AddressNotPublic, "the name may stand for an address that is not public")
	case p.owner != nil && p.owner.private.admits(to):
		return nil
	case last == to.Name || strings.Contains(" internal local localdomain lan corp home intranet private arpa ", " "+last+" "):
		return &Refusal{AddressNotPublic, "the name is not a public one", "--allow-private " + to.Name}
	}
	return nil
}

func notPublic(to Destination, address netip.Addr, detail string) error {
	refusal := &Refusal{Reason: AddressNotPublic, Detail: detail}
	if Private(address) {
		refusal.Remedy = "--allow-private " + to.Host()
	}
	return refusal
}
