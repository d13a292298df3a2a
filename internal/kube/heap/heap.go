// Package heap keeps the garbage collector from running all the time in a process with a small heap.
package heap

import "runtime"

// floor is held and never written, so it takes no room. A run or a large request leaves megabytes of
// garbage and little else, and without it each few of them would cost a collection.
const floor = 128 << 20

// Reserve makes the heap count as at least that large, until the function that it returns is called.
func Reserve() (release func()) {
	held := make([]byte, floor)
	return func() { runtime.KeepAlive(held) }
}
