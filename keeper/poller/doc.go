// Package poller streams the readiness of objects.
//
// [Poller.Poll] reads the objects at once and then periodically, and emits each
// one's first status and every change. [Poller.Wait] blocks until they reach a
// status, and [Poller.Once] suits a reconciler, which should not block.
//
// Statuses come from kstatus, which weighs deletion, the observed generation,
// the Reconciling and Stalled conditions, rules for built-in workloads and then
// the Ready condition. An object with no such signal is Current. [Options] can
// override a kind's rules, add conditions, and demand that Jobs and Pods finish.
//
// A round in which any read times out, is throttled or meets a server error is
// skipped whole, so no status is computed from a partial or old view. Objects
// that cannot be read for another reason, and kinds that are not installed, are
// Unknown until a later round can read them.
package poller
