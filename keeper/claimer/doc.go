// Package claimer aligns controller references with a selector, as a ReplicaSet
// does with its Pods.
//
//	the object is                                   the claimer
//	controlled by another UID                       ignores it
//	outside a namespaced owner's namespace          ignores it
//	ours and matching                               keeps it, even while the owner terminates
//	ours and not matching                           releases it, unless the owner terminates
//	orphaned and matching                           adopts it, unless either terminates
//
// Call [Claimer.Claim] from a reconciler, and watch the claimed kind with
// [Handler].
package claimer
