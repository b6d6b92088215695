package dns

import (
	"context"
	"regexp"
	"slices"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// A question that is passed on leaves the machine, so the labels before an allowed name may only name a service.
var (
	serviceLabels = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^_[a-z0-9-]{1,15}\._(tcp|udp|tls)\.`)
	})
	textLabels = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^_(grpc_config|dmarc|acme-challenge|mta-sts|dnslink)\.`)
	})
)

// isPassedOn reports whether questions of a type go to the machine's name servers. Their answers hold no address.
func isPassedOn(kind dnsmessage.Type) bool {
	return kind == dnsmessage.TypeSRV || kind == dnsmessage.TypeTXT || kind == dnsmessage.TypeMX
}

// subject returns the host that a question is about: example.com for the SRV records of _ldap._tcp.example.com.
func subject(name string, kind dnsmessage.Type) string {
	switch kind {
	case dnsmessage.TypeSRV:
		return serviceLabels().ReplaceAllString(name, "")
	case dnsmessage.TypeTXT:
		return textLabels().ReplaceAllString(name, "")
	default:
		return name
	}
}

// Records returns the records of one type that a normalised name has.
func (r *Resolver) Records(ctx context.Context, name string, kind dnsmessage.Type) ([]dnsmessage.Resource, dnsmessage.RCode) {
	response, err := r.ask(ctx, name, kind)
	if err != nil {
		return nil, dnsmessage.RCodeServerFailure
	}
	return slices.DeleteFunc(response.Answers, func(answer dnsmessage.Resource) bool { return answer.Header.Type != kind }), response.RCode
}
