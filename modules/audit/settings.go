package audit

import (
	"fmt"

	"a13n-envd/internal/config"
	"a13n-envd/internal/registry"
)

// settings are those of the trail.
type settings struct {
	on, required bool
	maxBytes     int64
}

func (s *settings) rows() []config.Setting {
	return []config.Setting{
		{Key: "audit", Variable: "AUDIT", Traits: config.Nullable,
			Field: config.Boolean().Into(&s.on),
			Help:  "keep a trail of what sessions do; by default on for connect, mcp, HTTP and reverse WebSocket",
			Shorthands: []config.Shorthand{
				config.Switch("audit", "audit", true, "keep a trail of what sessions do, which a13n-envd log shows"),
				config.Switch("no-audit", "audit", false, "keep no trail"),
			}},
		{Key: "audit_required", Variable: "AUDIT_REQUIRED", Default: "false", Traits: config.Nullable,
			Field:      config.Boolean().Into(&s.required),
			Help:       "keep a trail, and refuse work while it cannot be written",
			Shorthands: []config.Shorthand{config.Switch("require-audit", "audit_required", true, "keep a trail, and refuse work while it cannot be written")}},
		{Key: "audit_max_bytes", Default: "268435456", Traits: config.Nullable,
			Field: config.Integer[int64](8<<20, 1<<40).Into(&s.maxBytes),
			Help:  "the size past which the trail's oldest records are deleted"},
	}
}

func (s *settings) settle(device *registry.Device) error {
	cfg := device.Config
	switch {
	case !cfg.Has("audit"):
		s.on = s.required || device.Carrier != "stdio"
	case s.required && !s.on:
		return fmt.Errorf("%s contradicts %s", cfg.Cite("audit"), cfg.Cite("audit_required"))
	}
	return nil
}
