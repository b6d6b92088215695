// Package stack spares a request's goroutine the cost of growing its stack.
package stack

import "runtime"

// Reserve is the first call of a goroutine that is short-lived and goes deep. A stack starts at 2 KiB, and is
// copied each time it doubles, which takes up to a tenth of a short request. Here it grows once, while it is empty.
//
//go:noinline
func Reserve() {
	var room [12 << 10]byte
	runtime.KeepAlive(&room)
}
