//go:build !noaudit

package main

import (
	"regexp"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

// FuzzSince holds that only a text with a date can name a time to come, which would show nothing.
func FuzzSince(f *testing.F) {
	for _, text := range []string{"30m", "-1h", "2d", "65535d", "14:30", "23:59:59", "2026-05-01", "2026-05-01T14:30:00Z", "2562047h48m"} {
		f.Add(text)
	}
	now := time.Date(2026, 5, 1, 12, 0, 0, 0, time.FixedZone("", 3600))
	dated := regexp.MustCompile(`^\d{4}-\d\d-\d\d`)
	f.Fuzz(func(t *testing.T, text string) {
		if since, err := parseSince(text, now); err != nil {
			assert.ErrorContains(t, err, "--since must be")
		} else {
			assert.Assert(t, !since.After(now) || dated.MatchString(text), since)
		}
	})
}
