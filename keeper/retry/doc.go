// Package retry turns occasional write conflicts into quiet requeues, and
// retries in place only where that is safe.
//
// A [Client] wraps a controller-runtime client. An object's first conflict
// comes back as a retriable [Error], and opens a window during which its
// further conflicts stay ordinary errors, so that a fight between two writers
// still reaches the logs. [Reconciler] converts retriable errors into requeues.
//
// In place, the client resends calls that the server throttled and reads that
// failed transiently. It never resends a write whose outcome is unknown.
// [Mutate] reruns an edit on a fresh copy of the object after a conflict.
package retry
