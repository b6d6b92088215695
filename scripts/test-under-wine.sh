#!/bin/bash
# Usage: test-under-wine.sh WINE TEST [ARGUMENT...]
#
# Under Wine, a program that is killed as it starts can leave its console host stuck in Wine's loader, where
# nothing on the Windows side can end it.

# Output goes to a file, since `go test` would fail if such a host kept its pipe open.
output=$(mktemp)
trap 'cat "$output"; rm "$output"' EXIT
"$@" &>"$output" && exit

# The daemon rightly reports such a host as a survivor, which fails a test. With none stuck, a failure is final.
pgrep --older 4 --full '^/usr/lib/wine/wine64 .*conhost' >/dev/null || exit 1
echo "Wine has left a console host stuck, so these tests run once more" >>"$output"
"$@" &>>"$output"
