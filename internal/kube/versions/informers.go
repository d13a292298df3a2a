package versions

import (
	"time"
	_ "unsafe" // for go:linkname

	_ "k8s.io/client-go/tools/cache" // declares neverExitWatch
)

//go:linkname neverExitWatch k8s.io/client-go/tools/cache.neverExitWatch
var neverExitWatch <-chan time.Time

// AllowInformersOnVirtualClock must be called before informers run in a bubble of testing/synctest.
//
// In client-go 0.34, an informer that never resyncs waits on a package-level channel on which nothing
// is sent. That channel is from outside the bubble, so the wait would stop its clock. A nil channel, which
// later versions use, behaves the same in every other way. Informers that read the variable meanwhile
// can use either value, so the write is hidden from the race detector.
//
//go:norace
func AllowInformersOnVirtualClock() { neverExitWatch = nil }
