// Package store keeps the objects of an in-memory cluster and the history that
// watches and paged lists read.
//
// Records are immutable and shared: a write replaces one record with another,
// and succeeds only if the first is still current. Watches pull from a bounded
// log, so a reader that stops costs the writers nothing. The package starts no
// goroutine and no timer.
package store
