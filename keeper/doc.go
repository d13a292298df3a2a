// Package keeper makes a whole controller out of a function that declares an
// owner's children.
//
//	err := keeper.Setup(mgr, keeper.Options[*v1.Site]{
//		Name:    "site",
//		Tracker: tracker.Options{Namespace: "site-system"},
//		Watch:   []client.Object{&appsv1.Deployment{}},
//		Declare: func(ctx context.Context, site *v1.Site, children *keeper.Children) error {
//			children.Add(deploymentFor(site))
//			return nil
//		},
//		Report: func(site *v1.Site, state keeper.State) {
//			meta.SetStatusCondition(&site.Status.Conditions, state.Condition())
//		},
//	})
//
// The controller deploys the children, undoes their drift, reports their
// readiness, and removes them when they are no longer declared or the owner is
// deleted, in any namespace or cluster. It writes with server-side apply, and
// gives children an owner reference wherever that is legal. Its defaults keep
// data: see [Children.AllowEmpty] and package policy.
//
// It joins five packages that also work alone on a plain client: retry, syncer,
// claimer, tracker and poller. Package conformance checks other implementations
// of them.
package keeper
