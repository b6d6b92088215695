# `make wine` runs the Go tests as Windows programs. To run fewer: make wine WINE_TESTS='-run Stdin ./test'

WINE_DIR ?= .cache/wine
WINE_TESTS ?= ./...
WINE_NEEDS ?= wine
# These make so many file calls that they take minutes under Wine.
WINE_SKIP := TestListPagesThroughAHugeFolder|TestAgreesWithANaiveWalk
# These wait for a killed daemon's socket to close. Wine's server sometimes keeps it open for good.
WINE_SKIP := $(WINE_SKIP)|(TestACutDownloadNever|TestOutputThatIsCutOff|TestCallsEndWhenTheDaemonDies)/(http|websocket)
WINE_BIN := $(abspath .cache/windows)

.PHONY: wine

wine: export GOOS := windows
wine: export GOARCH := amd64
wine: $(WINE_DIR)/wine
	go build -o $(WINE_BIN)/ ./cmd/a13n-envd ./test/probe
	ENVD_TEST_BIN='Z:$(subst /,\,$(WINE_BIN))' ENVD_TEST_NEEDS=$(WINE_NEEDS) go test -count=1 -skip '$(WINE_SKIP)' \
		-timeout 5m -exec '$(abspath scripts/test-under-wine.sh $<)' $(WINE_TESTS)

$(WINE_DIR)/wine:
	scripts/install-wine.sh $(WINE_DIR)
