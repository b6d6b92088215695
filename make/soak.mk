# make soak [SEED=7]: the long version of test/soak. make fuzz [FUZZ_TIME=10s]: every fuzz target in turn.
SEED ?= 1
FUZZ_TIME ?= 2m

.PHONY: soak fuzz

soak:
	go test -count=1 -v -timeout 1h ./test/soak -long -operations 100000 -sessions 128 -seed $(SEED)

# When its time is up, Go's fuzzer now and then reports its own deadline as a failure, with no input.
fuzz:
	grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9]*' . | while IFS=': ' read -r file _ target; do \
		said=$$(go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZ_TIME) "$$(dirname "$$file")" 2>&1) || \
			printf '%s\n' "$$said" | grep -qx ' *context deadline exceeded' || { printf '%s\n' "$$said"; exit 1; }; \
		echo "ok $$target"; \
	done
