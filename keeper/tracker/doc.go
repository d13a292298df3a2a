// Package tracker records what an owner deploys, across namespaces and clusters,
// repairs drift and collects leftovers.
//
// A tracker gives objects an owner reference where it can. But those cannot cross
// a namespace or a cluster, and say nothing of an object that the owner no longer
// wants. So it also writes each object into a record before it creates it, and
// nothing is lost in a crash:
//
//	set := t.For(owner, tracker.Scope{})
//	_, err := set.Dispatch(ctx, manifests, tracker.DispatchOptions{Complete: true})
//	progress, err := set.Collect(ctx, tracker.CollectOptions{})
//
// The owner needs a finalizer, added before the first dispatch and removed once
// [Set.Collect] is done with the terminating owner. Package keeper does that.
//
// Records are Secrets in a namespace of the controller's: one for each version
// of the owner, one for objects that outlast versions, and one for revisions. A
// record that is damaged or of an unknown format fails every call before it
// writes anything.
//
// Package policy holds the rules for retention, sharing, adoption and updates.
package tracker
