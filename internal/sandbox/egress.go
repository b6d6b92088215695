package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"a13n-envd/eip"
	"a13n-envd/internal/config"
)

// The keys of the owner's policy.
const (
	KeyAllowHosts    = "egress.allow_hosts"
	KeySecrets       = "egress.secrets"
	KeyAllowPrivate  = "egress.allow_private"
	KeyTunnels       = "egress.tunnels"
	KeyAllowRequests = "egress.allow_requests"
)

// OwnersPolicy is the egress policy of the device's owner, as it was written. The egress module checks its entries.
type OwnersPolicy struct {
	Hosts, Private, Tunnels, Requests []string
	Secrets                           []SecretBinding
}

// SecretBinding names a variable of the daemon's, and the hosts that may have its value.
type SecretBinding struct {
	Env   string
	Hosts []string
}

func (o *OwnersPolicy) rows() []config.Setting {
	secrets := config.List("an array of secrets", config.Object((*SecretBinding).Rows))
	// A host may be the secret itself, typed by mistake.
	secrets.Redact = func(bindings []SecretBinding) string {
		var names []string
		for _, binding := range bindings {
			names = append(names, binding.Env)
		}
		return strings.Join(names, " ")
	}
	return []config.Setting{
		{Key: KeyAllowHosts, Field: texts("an array of hosts").Into(&o.Hosts),
			Help: "the hosts that sessions may reach",
			Shorthands: policyFlag(KeyAllowHosts, "allow-host", "HOST", splitHosts,
				"control the network, and allow HOST: a name, *.name or public address, with or without :port; or * for every name")},
		{Key: KeySecrets, Field: secrets.Into(&o.Secrets),
			Help: "the daemon's variables that commands may use at some hosts, and never see",
			Shorthands: policyFlag(KeySecrets, "secret", "ENV=HOST[,HOST]", secretEntry,
				"with ENV=HOST[,HOST], hide your variable ENV from commands, and put its value into HTTPS requests to these hosts")},
		{Key: KeyAllowPrivate, Field: texts("an array of hosts and ranges").Into(&o.Private),
			Help: "names and ranges that sessions may reach although their addresses are private",
			Shorthands: policyFlag(KeyAllowPrivate, "allow-private", "HOST", splitHosts,
				"allow HOST although its addresses are private: a name, *.name, address or range such as 10.1.0.0/16")},
		{Key: KeyTunnels, Field: texts("an array of names").Into(&o.Tunnels),
			Help: "names whose port 443 is relayed untouched, with no secrets",
			Shorthands: policyFlag(KeyTunnels, "tunnel", "HOST", splitHosts,
				"allow HOST and relay its port 443 untouched: for SSH on 443, pinned or client certificates, and browsers")},
		{Key: KeyAllowRequests, Field: texts("an array of rules").Into(&o.Requests),
			Help: "the only requests that their hosts may get",
			Shorthands: policyFlag(KeyAllowRequests, "allow-request", "RULE", func(rule string) ([]string, error) { return []string{rule}, nil },
				"allow a host for some methods and paths only, with a RULE such as 'GET example.com/prefix/'")},
	}
}

// Rows returns the table of one element of "egress.secrets".
func (b *SecretBinding) Rows() []config.Setting {
	return []config.Setting{
		{Key: "env", Traits: config.Required, Field: config.Text("a variable's name", checkSecretName).Into(&b.Env),
			Help: "the daemon's variable that holds the value"},
		{Key: "hosts", Traits: config.Required, Field: texts("an array of names").Into(&b.Hosts),
			Help: "the names that may have it, whose port 443 this allows"},
	}
}

// checkSecretName does not quote its text, which may be the value.
func checkSecretName(name string) error {
	if !config.ValidVariableName(name) {
		return errors.New("must be the name of the variable that holds the secret")
	}
	return nil
}

func texts(description string) *config.Kind[[]string] {
	return config.List(description, config.Text("a string", func(string) error { return nil }))
}

// policyFlag adds entries to a key of the owner's policy, and so asks for the controlled mode.
func policyFlag[T any](key, flag, argument string, entries func(string) ([]T, error), help string) []config.Shorthand {
	return []config.Shorthand{{Flag: flag, Argument: argument, Help: help, Expand: func(text string) (any, error) {
		list, err := entries(text)
		return config.Members{"egress": config.Members{"mode": EgressControlled, strings.TrimPrefix(key, "egress."): list}}, err
	}}}
}

// splitHosts reads the argument of --allow-host. An empty one allows nothing.
func splitHosts(text string) ([]string, error) {
	if text == "" {
		return []string{}, nil
	}
	return strings.Split(text, ","), nil
}

func secretEntry(text string) ([]config.Members, error) {
	binding, err := ParseSecret(text)
	return []config.Members{{"env": binding.Env, "hosts": binding.Hosts}}, err
}

// ParseSecret reads the argument of --secret. Its error quotes none of it, since it may be the secret itself.
func ParseSecret(text string) (SecretBinding, error) {
	env, hosts, ok := strings.Cut(text, "=")
	if !ok || hosts == "" || !config.ValidVariableName(env) {
		return SecretBinding{}, errors.New("--secret takes a variable's name and its hosts, as in: --secret GITHUB_TOKEN=github.com,api.github.com")
	}
	return SecretBinding{env, strings.Split(hosts, ",")}, nil
}

// Read finds the secret's value in an environment. Its error follows the name of the flag or key.
func (b *SecretBinding) Read(environ []string) (eip.Secret, error) {
	secret := eip.Secret{Env: b.Env, InjectHosts: b.Hosts}
	secret.Value, _ = lookupEnv(environ, b.Env)
	switch {
	case secret.Value == "" || !utf8.ValidString(secret.Value):
		return secret, fmt.Errorf("takes the value of %s from the environment, where it is missing, empty or not UTF-8; export it first", b.Env)
	case slices.Contains(b.Hosts, secret.Value):
		return secret, fmt.Errorf("was given the value of %s in place of a host, as in: --secret %[1]s=api.example.com", b.Env)
	}
	return secret, nil
}

// CiteOwnersPolicy names the flag or key that gave the owner's policy, or is empty if there is none.
func (s *Settings) CiteOwnersPolicy() string {
	for _, key := range []string{KeyAllowHosts, KeySecrets, KeyAllowPrivate, KeyTunnels, KeyAllowRequests} {
		if s.config.Has(key) {
			return s.config.Source(key)
		}
	}
	return ""
}

func (s *Settings) checkOwnersPolicy() error {
	if source := s.CiteOwnersPolicy(); source != "" && s.EgressMode != EgressControlled {
		return fmt.Errorf("%s is refused, since %s", source, s.config.Cite("egress.mode"))
	}
	return nil
}
