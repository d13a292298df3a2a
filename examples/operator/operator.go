// Package operator is a sample operator built on all five parts of the keeper.
//
// For each Widget it keeps:
//
//   - unless its size is 0, a Deployment, whose readiness becomes the Widget's,
//     and its revisions;
//   - a Secret with a token that is generated once;
//   - a ConfigMap for each key of spec.data, in the edge cluster if there is one;
//   - a ConfigMap for its class, which it shares with the others of that class and
//     takes over if it exists already;
//   - any ConfigMap that a user attaches with [AttachLabel].
package operator

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

const (
	// AttachLabel names the Widget that should adopt a ConfigMap.
	AttachLabel = "sample.seatrial.dev/widget"
	// Edge is the name of the second cluster.
	Edge = "edge"
)

// Operator reconciles Widgets.
type Operator struct {
	// Namespace is the operator's own. It holds records, revisions and classes.
	Namespace string
	// Connector reaches the cluster named Edge. If it is nil, there is none.
	Connector tracker.Connector
}

// SetupWithManager adds the controller to a manager.
func (o Operator) SetupWithManager(mgr manager.Manager) error {
	classes := []policy.Selector{{Components: []string{"class"}}}
	return keeper.Setup(mgr, keeper.Options[*sample.Widget]{
		Name:      "widget",
		Declare:   o.declare,
		Watch:     []client.Object{&appsv1.Deployment{}, &corev1.ConfigMap{}, &corev1.Secret{}},
		NameLabel: AttachLabel,
		Tracker:   tracker.Options{Namespace: o.Namespace, Connector: o.Connector},
		Collect:   tracker.CollectOptions{DependentsFirst: true},
		Scope: func(*sample.Widget) tracker.Scope {
			return tracker.Scope{Policies: policy.Set{Shared: classes, TakeOver: classes}}
		},
		Report: func(w *sample.Widget, state keeper.State) {
			w.Status.ObservedGeneration, w.Status.Phase = state.Generation, state.Status.String()
			meta.SetStatusCondition(&w.Status.Conditions, state.Condition())
		},
	})
}

func (o Operator) declare(ctx context.Context, w *sample.Widget, children *keeper.Children) error {
	if _, err := keeper.Sync(ctx, children, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: w.Name}},
		ensureToken); err != nil {
		return err
	}
	if err := children.Claim(ctx, &corev1.ConfigMapList{},
		labels.SelectorFromSet(labels.Set{AttachLabel: w.Name})); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(w.Spec.Data)) {
		page := tracker.Manifest{
			Object: configMap(w.Namespace, w.Name+"-"+key, w.Spec.Data[key]), Component: tracker.Component{Name: "pages"},
		}
		if o.Connector != nil {
			page.Cluster = Edge
		}
		children.AddManifest(page)
	}
	if w.Spec.Class != "" {
		children.AddManifest(tracker.Manifest{
			Object:    configMap(o.Namespace, "class-"+w.Spec.Class, w.Spec.Class),
			Component: tracker.Component{Name: "class"},
		})
	}
	if w.Spec.Size == 0 {
		children.AllowEmpty()
		return nil
	}
	state, err := json.Marshal(map[string]string{"image": w.Spec.Image})
	if err != nil {
		return err
	}
	revision, err := children.Set().Revise(ctx, "server", state)
	if err != nil {
		return err
	}
	children.AddManifest(tracker.Manifest{
		Object:    deployment(w),
		Component: tracker.Component{Name: "server", DependsOn: []string{"pages", "class"}, Revision: revision.Name},
	})
	return nil
}

func ensureToken(secret *corev1.Secret) error {
	if len(secret.Data["token"]) == 0 {
		secret.StringData = map[string]string{"token": rand.Text()}
	}
	return nil
}

func configMap(namespace, name, text string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: map[string]string{"text": text},
	}
}

func deployment(w *sample.Widget) *appsv1.Deployment {
	app := map[string]string{"app": w.Name}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &w.Spec.Size,
			Selector: &metav1.LabelSelector{MatchLabels: app},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: app},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "server", Image: w.Spec.Image}}},
			},
		},
	}
}
