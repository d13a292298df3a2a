// Package bubble runs a function on the virtual clock of testing/synctest without
// a test, and guarantees that it ends.
//
// A bubble's clock moves only when all its goroutines are blocked on each other.
// One that spins, does real I/O or waits for a mutex stops the clock for good, so
// a watchdog outside notices, names the line, and gives the bubble up.
//
// Bubbles share process-wide state in the Kubernetes libraries, so one runs at a time. Importing the
// package changes none of that state. The first run hooks into the global random generators and into
// apimachinery's handlers of errors and panics, and the hooks act only on a run's own goroutines.
package bubble
