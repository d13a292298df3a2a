// Package scheduler makes one run of the user's controllers, on a virtual clock, a real clock or a real cluster.
// On the virtual clock, it runs them against the in-memory cluster one action at a time.
//
// API calls, cached reads, watch events and the start of each reconcile park at
// gates. When every goroutine is blocked, the scheduler sorts the possible actions
// into their natural order, lets a [trace.Strategy] delay or break them, and takes
// one. The same plan therefore gives the same [trace.Run].
//
// All the state of a run is guarded by its one mutex. The scheduler holds it
// except while it waits, and never while the server or the user's code runs.
package scheduler
