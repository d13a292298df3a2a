// Package syncer converges one object through a mutation callback.
//
// A [Syncer] reads the object, lets the callback edit it, makes an optional
// owner its controller, and writes only if something differs. Every write
// carries the UID and resourceVersion that were read, so an edit made in between
// ends in a conflict and is never overwritten. [External] gives the same
// reporting to state kept outside the cluster.
//
// Changes and failures are logged, and recorded as events on the owner. The
// values in Secrets and ConfigMaps appear in no diff, log, event or error.
package syncer
