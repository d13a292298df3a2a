package derive

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// someoneElse is the name of the ConfigMap that controls a foreign object.
const someoneElse = "someone-else"

// foreignStory puts someone else's object where a child would go, just before the child's time.
func (d *Deriver) foreignStory(child *object, ref trace.Ref) *trace.Story {
	lead, n := d.sample.lead, max(child.born()-1, 0)
	theirs := []trace.Act{
		{
			Do: trace.Create, Object: trace.Ref{
				APIVersion: "v1", Kind: "ConfigMap", Namespace: ref.Namespace, Name: someoneElse,
			},
		},
		{Do: trace.CreateForeign, Object: ref},
	}
	return &trace.Story{
		Kind: trace.StoryForeignObject, About: ref.Kind,
		Acts: slices.Concat(lead[:n], theirs, lead[n:], d.deletions("")), Lead: n + len(theirs),
	}
}

// foreignCopy returns an object like a child, but controlled by someone else and with data of its own.
func foreignCopy(content map[string]any, handle *unstructured.Unstructured) *unstructured.Unstructured {
	theirs := &unstructured.Unstructured{Object: content}
	labels := theirs.GetLabels()
	assigned := [][]string{{"status"}, {"metadata"}}
	if ip, _, _ := unstructured.NestedString(content, "spec", "clusterIP"); ip != corev1.ClusterIPNone {
		assigned = append(assigned, []string{"spec", "clusterIP"}, []string{"spec", "clusterIPs"})
	}
	if manual, _, _ := unstructured.NestedBool(content, "spec", "manualSelector"); !manual && handle.GetKind() == "Job" {
		assigned = append(assigned, []string{"spec", "selector"}, []string{"spec", "template", "metadata", "labels"})
	}
	for _, path := range assigned {
		unstructured.RemoveNestedField(content, path...)
	}
	if kind := handle.GetKind(); kind == "ConfigMap" ||
		kind == "Secret" && content["type"] == string(corev1.SecretTypeOpaque) {
		content["data"] = map[string]any{"theirs": "a2VlcA=="}
	}
	theirs.SetGroupVersionKind(handle.GroupVersionKind())
	theirs.SetNamespace(handle.GetNamespace())
	theirs.SetName(handle.GetName())
	theirs.SetLabels(labels)
	theirs.SetOwnerReferences([]metav1.OwnerReference{
		{APIVersion: "v1", Kind: "ConfigMap", Name: someoneElse, Controller: new(true)},
	})
	return theirs
}

// trespassed judges a run with a foreign object. The controller may fail, and must leave the object alone.
func (t *trial) trespassed() {
	theirs := t.before.one(t.story.Acts[t.story.Lead-1].Object)
	for i, e := range t.run.History {
		for _, c := range e.Changes {
			if theirs == nil || e.Role != trace.Controller || c.Old == nil || c.Old.GetUID() != theirs.GetUID() {
				continue
			}
			if e.Pass != nil && e.Pass.Subject.Key == c.Key || e.Pass == nil && e.Subresource == "status" {
				continue // the operator is also the controller of that kind, and serves every object of it
			}
			v, verb := trace.Violation{
				Check: trace.ValidOwners, Key: c.Key, Entries: i + 1, Harm: trace.Lost, Culprit: e, Advice: !t.Insist,
			}, "overwrites"
			if c.New == nil || c.New.GetDeletionTimestamp() != nil {
				v.Check, verb = trace.NoWrongDelete, "deletes"
			} else if !reflect.DeepEqual(c.Old.GetOwnerReferences(), c.New.GetOwnerReferences()) {
				verb = "takes over"
			}
			if v.Advice { // one line stands for all children
				v.Key, v.Rule, v.Culprit = trace.Key{}, "someone else's object", nil
			}
			v.Message = "the controller " + verb + " " + c.Key.String() + ", which someone else controls"
			t.Violations = slices.Insert(t.Violations, 0, v)
			return
		}
	}
}
