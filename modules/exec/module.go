// Package exec owns commands: what may run and with which environment, their processes, and their output.
// Full control and the operator's listed profiles are two policies over one engine.
package exec

import (
	"a13n-envd/eip"
	"a13n-envd/internal/confine"
	"a13n-envd/internal/registry"
)

// Module is on if the settings allow any command.
func Module() registry.Module {
	e := new(engine)
	inline, cleanup, clearsLedger := registry.Inline, registry.Cleanup, registry.ClearsLedger
	foreground := registry.OffWhen(notInForeground)
	return registry.Module{
		Name:     "exec",
		Settings: e.settings.Rows(),
		Methods: []registry.Method{
			registry.Bind(eip.ShellExec, (*session).execute),
			registry.Bind(eip.ProcessStart, (*session).startProcess),
			registry.Bind(eip.ProcessInspect, (*session).inspect, clearsLedger),
			registry.Bind(eip.ProcessWait, (*session).wait),
			registry.BindOrdered(eip.ProcessWriteStdin, (*session).writeStdin),
			registry.Bind(eip.ProcessCloseStdin, (*session).closeStdin, inline),
			registry.Bind(eip.ProcessSignal, (*session).signal, registry.OffWhen(lacksSignals)),
			registry.Bind(eip.ProcessKill, (*session).kill, cleanup, clearsLedger),
			registry.Bind(eip.ProcessRelease, (*session).releaseProcess, inline, cleanup, clearsLedger),
			registry.Bind(eip.OutputRead, (*session).readOutput, clearsLedger),
			registry.Bind(eip.OutputRelease, (*session).releaseOutput, cleanup, clearsLedger),
			registry.Bind(eip.ExtProcessStart, (*session).startStreaming),
			registry.Bind(eip.ExtProcessRead, (*session).readProcess, clearsLedger),
			// Reads that wait for output may hold every ordinary slot, and only more input would end them.
			registry.Bind(eip.ExtProcessWrite, (*session).writeProcess, cleanup),
			registry.Bind(eip.ExtProcessHangUp, (*session).hangUp, inline, cleanup),
			registry.Bind(eip.ExtProcessExit, (*session).describeExit, inline),
			registry.Bind(eip.ExtTerminalStart, (*session).startTerminal),
			registry.Bind(eip.ExtTerminalResize, (*session).resizeTerminal),
			registry.Bind(eip.ExtForegroundStart, (*session).startForeground, foreground),
			registry.Bind(eip.ExtForegroundStop, (*session).awaitForegroundStop, foreground),
			registry.Bind(eip.ExtForegroundSignal, (*session).signalForeground, foreground),
		},
		Calls:     []confine.AnyFunc{findProgram, launchCommand, awaitExit, signalGroup, killTree, resizeScreen, awaitStop, relaySignal},
		Configure: e.configure,
		Start:     e.start,
		Open:      e.open,
	}
}

func lacksSignals(device *registry.Device) string {
	if device.OS.Abilities().Signals {
		return ""
	}
	return "this system has no signals; use process.kill"
}
