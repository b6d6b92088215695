package main

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
)

// FuzzPortFlag holds the flag to its grammar.
func FuzzPortFlag(f *testing.F) {
	for _, text := range []string{"80", "8080:080", "0", "65536", "127.0.0.1:80", "1:2:3", "+1", ":1"} {
		f.Add(text)
	}
	grammar := regexp.MustCompile(`^(?:0*([1-9]\d{0,4}):)?0*([1-9]\d{0,4})$`)
	f.Fuzz(func(t *testing.T, text string) {
		var listen, server uint16
		match := grammar.FindStringSubmatch(text)
		valid := match != nil
		if valid {
			_, err := fmt.Sscan(match[2]+" "+match[1]+" "+match[2], &server, &listen)
			valid = err == nil
		}
		var published, forwarded []eip.PortPair
		assert.Equal(t, (&portFlag{pairs: &published, outerFirst: true}).Set(text) == nil, valid)
		assert.Equal(t, (&portFlag{pairs: &forwarded}).Set(text) == nil, valid)
		if valid {
			assert.DeepEqual(t, append(published, forwarded...), []eip.PortPair{{Outer: listen, Inner: server}, {Inner: listen, Outer: server}})
		}
	})
}

// FuzzLimits holds sizes and times to exact arithmetic. None becomes zero, which would mean no limit.
func FuzzLimits(f *testing.F) {
	for _, text := range []string{"512M", "1.5GiB", "2kb", "512", "0.0001K", "9999999T", "NaNK", "0.5", "1h30m", "9223372037"} {
		f.Add(text)
	}
	grammar := regexp.MustCompile(`^(\d+(?:\.\d+)?)(?:([KMGTkmgt])i?[Bb]?)?$`)
	near := func(t *testing.T, got uint64, number string, unit int64) {
		want, _ := new(big.Rat).SetString(number)
		exact, _ := want.Mul(want, big.NewRat(unit, 1)).Float64()
		assert.Assert(t, max(exact-float64(got), float64(got)-exact) <= 1+exact/1e15, "%d is not %f", got, exact)
	}
	f.Fuzz(func(t *testing.T, text string) {
		size, sizeErr := parseSize(text)
		duration, timeErr := parseTime(text)
		assert.Assert(t, (sizeErr == nil) == (size > 0) && (timeErr == nil) == (duration.Milliseconds() > 0))
		switch match := grammar.FindStringSubmatch(text); {
		case match == nil:
		case sizeErr == nil:
			assert.Assert(t, match[2] != "")
			near(t, size, match[1], 1<<(10+10*strings.Index("KMGT", strings.ToUpper(match[2]))))
		case timeErr == nil && match[2] == "":
			near(t, uint64(duration), match[1], int64(time.Second))
		}
	})
}
