//go:build noaudit

package main

import (
	"github.com/spf13/cobra"

	"a13n-envd/internal/config"
	"a13n-envd/internal/registry"
)

// auditModule refuses to start if a trail was asked for. A command's own default is not asking.
func auditModule() registry.Module {
	const help = "left out of this build"
	var on, required bool
	return registry.Module{
		Name: "audit", Omitted: true,
		Settings: []config.Setting{
			{Key: "audit", Variable: "AUDIT", Traits: config.Nullable, Field: config.Boolean().Into(&on),
				Shorthands: []config.Shorthand{config.Switch("audit", "audit", true, help), config.Switch("no-audit", "audit", false, help)}},
			{Key: "audit_required", Variable: "AUDIT_REQUIRED", Traits: config.Nullable, Field: config.Boolean().Into(&required),
				Shorthands: []config.Shorthand{config.Switch("require-audit", "audit_required", true, help)}},
			{Key: "audit_max_bytes", Traits: config.Nullable, Field: config.Integer[int64](1, 1<<40).Into(new(int64))},
		},
		Configure: func(device *registry.Device) error {
			byDefault := device.Config.Withdraw("audit")
			switch {
			case required:
				return registry.LeftOut("audit_required", "noaudit")
			case on && !byDefault:
				return registry.LeftOut("audit", "noaudit")
			}
			return registry.Off("the build tag noaudit left it out")
		},
	}
}

func (*app) auditCommands() (commands []*cobra.Command) {
	for _, name := range []string{"log", "ps", "kill"} {
		commands = append(commands, &cobra.Command{
			Use: name, Hidden: true, DisableFlagParsing: true,
			RunE: func(*cobra.Command, []string) error { return registry.LeftOut(name, "noaudit") },
		})
	}
	return commands
}
