package policy

import (
	"errors"
	"net/netip"
	"strings"

	"a13n-envd/internal/config"
)

// The ports on which the daemon reads the traffic to a name.
const (
	PortHTTP  = 80
	PortHTTPS = 443
)

const (
	maxNameBytes  = 253
	maxLabelBytes = 63
)

// Destination is a port of either a normalised name or an address.
type Destination struct {
	Name    string
	Address netip.Addr
	Port    uint16
}

// IsName tells the two kinds apart.
func (d Destination) IsName() bool { return d.Name != "" }

// Host is the name, or the address as text.
func (d Destination) Host() string {
	if d.Address.IsValid() {
		return d.Address.String()
	}
	return d.Name
}

// Name normalises a host name, and reports whether it is one.
func Name(text string) (string, bool) {
	text = strings.TrimSuffix(text, ".")
	if _, err := netip.ParseAddr(text); err == nil || len(text) > maxNameBytes {
		return "", false
	}
	for label := range strings.SplitSeq(text, ".") {
		if !config.IsWord(label, "-_") || len(label) > maxLabelBytes || label[0] == '-' || label[len(label)-1] == '-' {
			return "", false
		}
	}
	return strings.ToLower(text), true
}

// parsePattern normalises a name, or a wildcard for the names below one.
func parsePattern(text string) (string, error) {
	parent, wild := strings.CutPrefix(text, "*.")
	name, ok := Name(parent)
	switch {
	case strings.Contains(parent, "*") || ok && wild && !strings.Contains(name, "."):
		return "", errors.New("may have * only as its whole first label, before two or more others, as in *.example.com")
	case !ok:
		return "", errors.New("must be a host name such as api.example.com: ASCII letters, digits, hyphens, underscores and dots, with no scheme or path")
	case wild:
		return "*." + name, nil
	}
	return name, nil
}

// covers reports whether a pattern matches a name, or all that another pattern matches.
func covers(pattern, other string) bool {
	if suffix, wild := strings.CutPrefix(pattern, "*"); wild {
		return strings.HasSuffix(other, suffix)
	}
	return pattern == other
}
