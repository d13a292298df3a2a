package operator_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/seatrial-dev/seatrial/examples/operator"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/scenarios"
)

const home = "widget-system"

type step = scenarios.Step

// stories are played under Explore, and on a real control plane.
var stories = []struct {
	name  string
	steps func(edge) []step
}{
	{"brief", brief},
	{"namesake", namesake},
	{"second-cluster", secondCluster},
	{"sharing", sharing},
	{"adoption", adoption},
	{"drift", drift},
	{"rollout", rollout},
}

// An edge makes a step that verifies something in the second cluster.
type edge func(name string, verify func(context.Context, client.Client) error) step

// inMemory is the edge that each run of a scenario gets.
func inMemory(name string, verify func(context.Context, client.Client) error) step {
	return scenarios.In(operator.Edge, scenarios.Verify(name, verify))
}

func scenario(e edge, steps []step) scenarios.Scenario {
	return scenarios.Scenario{
		Cluster: fixtures.Options{
			Scheme: sample.Scheme(), CRDs: []string{"../../fixtures/sample/crds"}, Workloads: true,
			Objects: []client.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: home}}},
		},
		Clusters: map[string]fixtures.Options{operator.Edge: {Bare: true}},
		Setup: func(mgr manager.Manager) error {
			connector := tracker.Connect(map[string]*rest.Config{operator.Edge: scenarios.ClusterConfig(operator.Edge)})
			return operator.Operator{Namespace: home, Connector: connector}.SetupWithManager(mgr)
		},
		Steps: append(steps, expectNothingLeft(), expectPages(e, nil)),
	}
}

// A Widget's server becomes ready, is upgraded, and goes with the Widget.
func rollout(edge) []step {
	w := sample.NewWidget("default", "a")
	return []step{
		scenarios.Create(w),
		scenarios.Update(w, func(w *sample.Widget) { w.Spec.Image = "example.com/widget:2" }),
		expect(w, "is ready", func(w *sample.Widget) bool {
			return w.Status.Phase == "Current" && w.Status.ObservedGeneration == 2
		}),
		scenarios.Delete(w),
	}
}

// A Widget is deleted and made again under the same name.
func namesake(edge) []step {
	w := idle("a", "gold")
	return []step{
		scenarios.Create(w),
		scenarios.Delete(w),
		scenarios.Create(w),
		scenarios.Delete(w, client.PropagationPolicy(metav1.DeletePropagationForeground)),
	}
}

// Pages in the second cluster are added, changed and dropped.
func secondCluster(e edge) []step {
	w := idle("a", "")
	w.Spec.Data = map[string]string{"home": "1", "old": "1"}
	return []step{
		scenarios.Create(w),
		scenarios.Update(w, func(w *sample.Widget) { w.Spec.Data = map[string]string{"home": "2", "new": "2"} }),
		expectPages(e, map[string]string{"a-home": "2", "a-new": "2"}),
		scenarios.Delete(w),
	}
}

// Two Widgets share a class, which outlives the first and goes with the second.
func sharing(edge) []step {
	a, b := idle("a", "gold"), idle("b", "gold")
	return []step{
		scenarios.Create(a),
		scenarios.Create(b),
		scenarios.Delete(a),
		expect(configMap(home, "class-gold"), "is held by b alone", func(cm *corev1.ConfigMap) bool {
			owners := cm.Annotations["keeper.seatrial.dev/owners"]
			return strings.Contains(owners, `"name":"b"`) && !strings.Contains(owners, `"name":"a"`)
		}),
		scenarios.Delete(b),
	}
}

// An attachment is adopted by one Widget, and moves to another.
func adoption(edge) []step {
	a, b, attachment := idle("a", ""), idle("b", ""), configMap("default", "notes")
	attachment.Labels = map[string]string{operator.AttachLabel: "a"}
	return []step{
		scenarios.Create(a),
		scenarios.Create(attachment),
		scenarios.Update(attachment, func(cm *corev1.ConfigMap) { cm.Labels[operator.AttachLabel] = "b" }),
		scenarios.Create(b),
		expect(attachment, "is controlled by b", func(cm *corev1.ConfigMap) bool {
			return len(cm.OwnerReferences) == 1 && cm.OwnerReferences[0].Name == "b"
		}),
		scenarios.Delete(a),
		scenarios.Delete(b),
	}
}

// A class that exists already is taken over. Someone then edits it, and deletes it.
func drift(edge) []step {
	w, class := idle("a", "gold"), configMap(home, "class-gold")
	repaired := expect(class, "has its text", func(cm *corev1.ConfigMap) bool { return cm.Data["text"] == "gold" })
	return []step{
		scenarios.Create(class),
		scenarios.Create(w),
		scenarios.Update(class, func(cm *corev1.ConfigMap) { cm.Data = map[string]string{"text": "lead"} }),
		repaired,
		scenarios.Delete(class),
		repaired,
		scenarios.Delete(w),
	}
}

// A Widget with a child in each cluster is deleted at any moment of its creation.
func brief(edge) []step {
	w := idle("a", "gold")
	w.Spec.Data = map[string]string{"home": "1"}
	return []step{scenarios.Create(w), scenarios.Delete(w)}
}

// idle returns a Widget with no server, which keeps a run short.
func idle(name, class string) *sample.Widget {
	w := sample.NewWidget("default", name)
	w.Spec.Size, w.Spec.Class = 0, class
	return w
}

func configMap(namespace, name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func expect[O client.Object](obj O, what string, holds func(O) bool) step {
	return scenarios.Verify(obj.GetName()+" "+what, func(ctx context.Context, c client.Client) error {
		live := obj.DeepCopyObject().(O)
		if err := c.Get(ctx, client.ObjectKeyFromObject(obj), live); err != nil || holds(live) {
			return err
		}
		return fmt.Errorf("it is %+v", live)
	})
}

func expectPages(e edge, want map[string]string) step {
	return e("the pages are as declared", func(ctx context.Context, c client.Client) error {
		var list corev1.ConfigMapList
		if err := c.List(ctx, &list, client.InNamespace("default")); err != nil {
			return err
		}
		got := map[string]string{}
		for _, cm := range list.Items {
			got[cm.Name] = cm.Data["text"]
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("it has %v, not %v", got, want)
		}
		return nil
	})
}

func expectNothingLeft() step {
	return scenarios.Verify("nothing is left", func(ctx context.Context, c client.Client) error {
		var left []string
		for _, list := range []client.ObjectList{
			&sample.WidgetList{}, &appsv1.DeploymentList{}, &appsv1.ControllerRevisionList{},
			&corev1.SecretList{}, &corev1.ConfigMapList{},
		} {
			for _, namespace := range []string{"default", home} {
				err := c.List(ctx, list, client.InNamespace(namespace))
				if err := errors.Join(err, meta.EachListItem(list, func(item runtime.Object) error {
					left = append(left, fmt.Sprintf("%T %s", item, item.(client.Object).GetName()))
					return nil
				})); err != nil {
					return err
				}
			}
		}
		if len(left) > 0 {
			return fmt.Errorf("found %q", left)
		}
		return nil
	})
}
