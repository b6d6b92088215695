package config

import (
	"regexp"
	"strings"
	"sync"
)

// ValidVariableName reports whether a command may be given a variable of this name.
func ValidVariableName(name string) bool {
	return IsWord(name, "_") && (name[0] < '0' || name[0] > '9')
}

// ReservedVariable reports whether a name belongs to the daemon, and so never reaches a command.
func ReservedVariable(name string) bool {
	return hasPrefixFold(name, VariablePrefix) || hasPrefixFold(name, "EIP_")
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

// IsWord reports whether s is one or more of the ASCII letters and digits and the given punctuation.
func IsWord(s, punctuation string) bool {
	for _, c := range []byte(s) {
		letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		if !letter && (c < '0' || c > '9') && strings.IndexByte(punctuation, c) < 0 {
			return false
		}
	}
	return s != ""
}

// Variables returns the daemon's own variables whose names start with an upper-case prefix. Of a repeated
// name the first counts, as it does for getenv. Where the system folds names, they are returned in upper case.
func (c *Config) Variables(prefix string) map[string]string {
	values := map[string]string{}
	for _, entry := range c.Environ {
		name, text, _ := strings.Cut(entry, "=")
		if c.system.Abilities().FoldsEnvironment {
			name = strings.ToUpper(name)
		}
		if _, repeated := values[name]; !repeated && strings.HasPrefix(name, prefix) {
			values[name] = text
		}
	}
	return values
}

const serviceLinkRemedy = "Kubernetes sets it for a Service whose name starts with a13n-envd: " +
	"set enableServiceLinks: false in the Pod's spec, or rename the Service"

// serviceLink matches NAME=value for the variables that Kubernetes gives a Pod for each Service.
var serviceLink = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\w+_(SERVICE_HOST=|SERVICE_PORT(_\w+)?=|PORT=(tcp|udp|sctp)://|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?=)`)
})
