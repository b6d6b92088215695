// Package manual tests the README and docs/: that their links lead somewhere, and that their examples do what they show.
// It also holds an earlier release's examples and stored state, which must keep working.
package manual
