// Package database is a sample database operator built on the keeper. A Widget
// stands for a database.
//
// Its children are those that real operators get wrong: a StatefulSet whose volumes
// must outlast it being recreated, a password that is generated once, a Job that must
// run once, a Deployment whose replicas are an autoscaler's, and objects that no owner
// reference can reach.
package database

import (
	"context"
	"crypto/rand"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// Options describe the operator, for keeper.Setup. It keeps its records in the namespace
// own, and puts a dashboard for each database into the namespace dashboards.
func Options(own, dashboards string) keeper.Options[*sample.Widget] {
	return keeper.Options[*sample.Widget]{
		Name:    "database",
		Tracker: tracker.Options{Namespace: own},
		Watch:   Kinds(),
		Declare: func(ctx context.Context, db *sample.Widget, children *keeper.Children) error {
			o := ObjectsOf(db, dashboards)
			// In order, a StatefulSet never replaces a Pod that is not ready. One bad image would
			// then hold up the next wave for good, even after it is corrected.
			o.Server.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
			children.Add(o.Service, o.Peers, o.Config, o.Budget, o.Role, o.Binding, o.Dashboard)
			children.With(policy.Object{RecreateOn: []string{"spec.volumeClaimTemplates"}}).Add(o.Server)
			children.Wave(1).With(policy.Object{ApplyOnce: []string{"*"}}).Add(o.Schema)
			children.Wave(1).Add(o.Pooler, o.Autoscaler)
			_, err := keeper.Sync(ctx, children, o.Password, EnsurePassword)
			return err
		},
		Report: func(db *sample.Widget, state keeper.State) {
			meta.SetStatusCondition(&db.Status.Conditions, state.Condition())
		},
	}
}

// EnsurePassword generates the password, unless the Secret has one.
func EnsurePassword(secret *corev1.Secret) error {
	if len(secret.Data["password"]) == 0 {
		secret.StringData = map[string]string{"password": rand.Text()}
	}
	return nil
}
