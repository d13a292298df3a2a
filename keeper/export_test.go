package keeper

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// SetupReconciler is Setup for a benchmark, which calls the reconciler while the controller is idle.
func SetupReconciler[T client.Object](mgr manager.Manager, o Options[T]) (reconcile.Reconciler, error) {
	return setup(mgr, o)
}
