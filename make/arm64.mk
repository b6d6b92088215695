# `make arm64` runs the Go tests as Linux arm64 programs, under QEMU, all but those that need namespaces.
# Use QEMU 10: version 7.2 can deadlock on a lock of its own in the child of a fork, and the test then hangs.

ARM64_TESTS ?= ./...
# QEMU lets no process adopt orphans, and does not pass on that a socket's files were cut short.
ARM64_SKIP := TestStoppingACommandEndsAll|TestNoRunningCommandOutlives|TestAWorkerThatMisbehaves
# These would measure QEMU's own memory, command line and speed.
ARM64_SKIP := $(ARM64_SKIP)|TestSearchTakesLittleMemory|TestSoak|TestASessionRuns128Commands|TestScriptsBehaveAsWithoutRun/under_timeout
# QEMU forgets at an exec which signals were ignored, prints a line of its own for a death by one, and takes SIGABRT for itself.
ARM64_SKIP := $(ARM64_SKIP)|TestScriptsBehaveAsWithoutRun/(nohup|ignored_under|death_by_a_signal|aborted)

.PHONY: arm64

arm64:
	GOARCH=arm64 ENVD_TEST_NEEDS= scripts/under-arm64.sh go test -count=1 -timeout 15m -skip '$(ARM64_SKIP)' $(ARM64_TESTS)
