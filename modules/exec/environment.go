package exec

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"a13n-envd/eip"
	"a13n-envd/internal/config"
	"a13n-envd/internal/registry"
	"a13n-envd/platform"
)

// environment holds "name=value" entries by name, in the spelling that the system compares.
type environment struct {
	entries map[string]string
	folds   bool
}

func newEnvironment(system platform.OS, entries []string) environment {
	env := environment{entries: make(map[string]string, len(entries)), folds: system.Abilities().FoldsEnvironment}
	// Backwards, since the first of two entries is the one that programs see.
	for _, entry := range slices.Backward(entries) {
		if name, _, ok := strings.Cut(entry, "="); ok && name != "" {
			env.entries[env.key(name)] = entry
		}
	}
	return env
}

func (e environment) key(name string) string {
	if e.folds {
		return strings.ToUpper(name)
	}
	return name
}

func (e environment) get(name string) string {
	_, value, _ := strings.Cut(e.entries[e.key(name)], "=")
	return value
}

func (e environment) has(name string) bool { return e.entries[e.key(name)] != "" }

func (e environment) set(name, value string) { e.entries[e.key(name)] = name + "=" + value }

func (e environment) list() []string { return slices.Sorted(maps.Values(e.entries)) }

// searchPath returns the folders of PATH, as absolute paths.
func (e environment) searchPath() (dirs []string) {
	for _, dir := range filepath.SplitList(e.get("PATH")) {
		if absolute, err := config.Absolute(dir); err == nil {
			dirs = append(dirs, absolute)
		}
	}
	return dirs
}

// inheritable returns what commands may get of the daemon's own environment. Names and values can be any bytes.
func inheritable(device *registry.Device) []string {
	env := newEnvironment(device.OS, device.Config.Environ)
	maps.DeleteFunc(env.entries, func(name, _ string) bool {
		return config.ReservedVariable(name) || configuresTelemetry(name) && !device.Sandbox.Foreground
	})
	return env.list()
}

// configuresTelemetry reports whether a variable steers the daemon's own export, and so may be a secret.
func configuresTelemetry(name string) bool {
	if setting, ok := strings.CutPrefix(name, "OTEL_EXPORTER_OTLP_"); ok {
		return slices.Contains([]string{
			"ENDPOINT", "PROTOCOL", "HEADERS", "TIMEOUT", "COMPRESSION", "INSECURE", "CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY",
		}, strings.TrimPrefix(setting, "METRICS_"))
	}
	return slices.Contains([]string{
		"OTEL_SDK_DISABLED", "OTEL_METRICS_EXPORTER", "OTEL_SERVICE_NAME", "OTEL_RESOURCE_ATTRIBUTES", "OTEL_METRIC_EXPORT_INTERVAL",
	}, name)
}

// overlay lays the policy's variables, the session's and the request's over the inherited ones.
func (e environment) overlay(policy map[string]string, provided []registry.Variable, request *eip.Environment) error {
	if err := e.checkRequest(request, provided); err != nil {
		return err
	}
	for name, value := range policy {
		e.set(name, value)
	}
	for _, variable := range provided {
		e.set(variable.Name, variable.Value)
	}
	for _, name := range request.Unset {
		delete(e.entries, e.key(name))
	}
	for name, value := range request.Set {
		e.set(name, value)
	}
	return nil
}

// checkRequest limits only what the request names. How much is inherited is not the Host's doing.
func (e environment) checkRequest(request *eip.Environment, provided []registry.Variable) error {
	count, size := len(request.Set)+len(request.Unset), 0
	for name, value := range request.Set {
		size += len(name) + len(value)
		if err := e.checkVariable("request.environment.set", name, value, provided); err != nil {
			return err
		}
	}
	for _, name := range request.Unset {
		size += len(name)
		if err := e.checkVariable("request.environment.unset", name, "", provided); err != nil {
			return err
		}
	}
	if count > maxVariables || size > maxEnvironmentBytes {
		return eip.Invalid("request.environment", eip.DetailOutOfRange,
			"names %d variables of %d bytes; the most is %d of %d bytes", count, size, maxVariables, maxEnvironmentBytes)
	}
	return nil
}

func (e environment) checkVariable(field, name, value string, provided []registry.Variable) error {
	var rule string
	switch {
	// An inherited variable can be changed or removed, whatever its name.
	case !config.ValidVariableName(name) && !e.has(name):
		// Not quoted: it may be a whole NAME=secret.
		return eip.Invalid(field, eip.DetailInvalidValue, "has a name that is not letters, digits and _, or that starts with a digit")
	case config.ReservedVariable(name):
		rule = "is reserved for the daemon"
	case slices.ContainsFunc(provided, func(v registry.Variable) bool { return v.Fixed && v.Name == name }):
		rule = "is provided by the session's egress policy"
	case strings.Contains(value, "\x00"):
		rule = "has a NUL in its value"
	default:
		return nil
	}
	return eip.Invalid(field, eip.DetailInvalidValue, "has %s, which %s", eip.Abbreviate(name), rule)
}
