package policy

import (
	"crypto/rand"
	"encoding/hex"
	"regexp"
	"strings"
	"sync"
)

// A sentinel is the prefix, a random part that is unique in its session, "_" and the variable's name.
const (
	sentinelPrefix = "a13n_"
	randomDigits   = 8
)

var anySentinel = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^` + sentinelPrefix + `([0-9a-f]{8})_(\w+)`)
})

type sentinel struct{ text, env string }

func (p *Policy) issueSentinel(env string) string {
	for {
		var random [randomDigits / 2]byte
		rand.Read(random[:])
		digits := hex.EncodeToString(random[:])
		if _, taken := p.sentinels[digits]; !taken {
			p.sentinels[digits] = sentinel{sentinelPrefix + digits + "_" + env, env}
			return p.sentinels[digits].text
		}
	}
}

// Inject replaces the sentinels in a text on its way to a destination, and names their variables. It refuses
// a sentinel whose secret may not go there, or would take the text past room bytes.
func (p *Policy) Inject(text string, to Destination, room int) (_ string, used []string, _ error) {
	var injected strings.Builder
	for {
		at, found, retired := p.findSentinel(text)
		if at < 0 {
			return injected.String() + text, used, nil
		}
		secret := p.secrets[found.env]
		switch {
		case retired:
			return "", nil, Refuse(SecretRetired, "the request carries "+found.env+" as it was before its removal")
		case to.Port != PortHTTPS:
			return "", nil, Refuse(SecretNeedsHTTPS, found.env+" is sent only over HTTPS")
		case !secret.BoundTo(to.Name):
			return "", nil, &Refusal{SecretNotBound, found.env + " is not bound to this host", "--secret " + found.env + "=" + to.Name}
		case injected.Len()+at+len(secret.value) > room:
			return "", nil, Refuse(UnsupportedProtocol, "the request's headers are too long with the secrets in them")
		}
		injected.WriteString(text[:at])
		injected.WriteString(secret.value)
		text, used = text[at+len(found.text):], append(used, found.env)
	}
}

// IsSentinel reports whether a text is one sentinel and nothing else.
func (p *Policy) IsSentinel(text string) bool {
	at, found, _ := p.findSentinel(text)
	return at == 0 && found.text == text
}

// findSentinel returns the first sentinel in text and its position, or -1. One that an earlier session left in
// a file, such as .git/config, stands for this session's secret of the same name.
func (p *Policy) findSentinel(text string) (at int, found sentinel, retired bool) {
	for ; ; at += len(sentinelPrefix) {
		next := strings.Index(text[at:], sentinelPrefix)
		if next < 0 {
			return -1, sentinel{}, false
		}
		at += next
		// No variable's name is longer, and a long word is not searched again and again.
		parts := anySentinel().FindStringSubmatch(text[at:min(len(text), at+2*maxVariableBytes)])
		if parts == nil {
			continue
		}
		if own, ok := p.sentinels[parts[1]]; ok && strings.HasPrefix(text[at:], own.text) {
			secret := p.secrets[own.env]
			return at, own, secret == nil || secret.Sentinel != own.text
		}
		if p.secrets[parts[2]] != nil {
			return at, sentinel{parts[0], parts[2]}, false
		}
	}
}
