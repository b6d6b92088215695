// Package soak is a seeded run of mixed work by many sessions while things go wrong. It holds the daemon
// to a simple model: every acknowledged write is there, nothing ran twice, and nothing is left behind.
//
// go test runs a short version. make soak sets -long, -operations and -sessions for the long one, and -seed
// repeats a run's choices, though not its timing.
package soak
