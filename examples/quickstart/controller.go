// Package quickstart is a small operator with a real race, and its fix.
//
// It gives each Widget one Secret that holds a password. The tests beside it show
// how Seatrial finds the race; make demo runs them.
package quickstart

import (
	"context"
	"crypto/rand"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
)

// Reconciler keeps one password for each Widget.
type Reconciler struct {
	client.Client
	// Fixed names the Secret after its owner, so that the API server refuses a second one.
	Fixed bool
}

// SetupWithManager registers the controller.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&sample.Widget{}).Owns(&corev1.Secret{}).Complete(r)
}

// Reconcile creates the Widget's Secret if the cache shows none.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var widget sample.Widget
	if err := r.Get(ctx, req.NamespacedName, &widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	labels := client.MatchingLabels{"widget": widget.Name}
	var secrets corev1.SecretList
	if err := r.List(ctx, &secrets, client.InNamespace(widget.Namespace), labels); err != nil {
		return ctrl.Result{}, err
	}
	if len(secrets.Items) == 0 {
		if err := r.createSecret(ctx, &widget, labels); err != nil {
			return ctrl.Result{}, err
		}
	}
	if widget.Status.Phase == "Ready" {
		return ctrl.Result{}, nil
	}
	widget.Status.Phase = "Ready"
	return ctrl.Result{}, r.Status().Update(ctx, &widget)
}

func (r *Reconciler) createSecret(ctx context.Context, widget *sample.Widget, labels map[string]string) error {
	secret := &corev1.Secret{StringData: map[string]string{"password": rand.Text()}}
	secret.Namespace, secret.GenerateName, secret.Labels = widget.Namespace, widget.Name+"-", labels
	if r.Fixed {
		secret.Name = widget.Name + "-password"
	}
	if err := ctrl.SetControllerReference(widget, secret, r.Scheme()); err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(r.Create(ctx, secret))
}
