# `make build` and `make test` need only Go. docs/development.md says what the other targets need.

export CGO_ENABLED := 0

BINARY := bin/a13n-envd
SYSTEMS := linux darwin windows
# The tag of every optional module, such as noegress, joined by commas.
TRIM := $(shell ls cmd/a13n-envd | sed -n 's/^without_\(.*\)\.go$$/no\1/p' | paste -s -d , -)

.PHONY: build test race lint clean

build:
	go build -trimpath -ldflags '-s -w' -o $(BINARY) ./cmd/a13n-envd

test:
	go test ./...

RACE_TESTS ?= ./...
# These compute on one goroutine, or repeat a large stream on another carrier. -short leaves out two that only wait.
RACE_SKIP := TestAgreesWithRegexp|TestLargeOutputIsReadBackExactly/(websocket|http|worker)

race:
	CGO_ENABLED=1 go test -race -short -skip '$(RACE_SKIP)' $(RACE_TESTS)

# The linter's cache names files by their full path, so one shared between checkouts reports on the wrong ones.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/golangci-lint
lint:
	for system in $(SYSTEMS); do \
		GOOS=$$system go vet ./... && GOOS=$$system go vet -tags $(TRIM) ./cmd/... && GOOS=$$system golangci-lint run || exit 1; \
	done
	ruff check .

clean:
	rm -rf bin dist .cache

# Each further group of targets has a file of its own.
include $(wildcard make/*.mk)
