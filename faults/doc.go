// Package faults makes Kubernetes API calls fail, stall and race as they do in
// production, on any client and any cluster.
//
// A rule selects calls, says when, and ends with a fault:
//
//	injector := faults.New(t,
//		faults.On(faults.Update, cr).Subresource("status").Times(2).Conflict(),
//		faults.On(faults.Create, &corev1.Pod{}).Nth(3).Timeout().Stored(),
//	)
//	reconciler := &Reconciler{Client: injector.Client(c)}
//
// The same rules work through [Injector.Client] (controller-runtime),
// [Injector.Clientset] (client-go's fakes), [Injector.Config] (any client made
// from a rest.Config), [Injector.Proxy] (other processes) and [Point] (fakes of
// systems outside the cluster).
//
// The errors are those of the real API server, so apierrors.IsConflict and its
// kin answer as they would in production. A rule that never fired fails the
// test, unless it is [Rule.Optional].
//
// # Several rules on one call
//
// Every rule counts each call that it selects. Faults that let the call go on
// (latency, hooks, holds, competing writes, watch lag) all apply, in the order
// of their rules. Of the others, the first rule that is due wins.
package faults
