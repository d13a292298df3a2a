package engine

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/seatrial-dev/seatrial/internal/engine/search"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// handle returns what finds a child of the reference again in another run, or nil if nothing does.
func (c *catalogue) handle(child trace.Object) *unstructured.Unstructured {
	kind, err := apiutil.GVKForObject(child.Object, clientgoscheme.Scheme)
	if err != nil {
		return nil
	}
	like, names := &unstructured.Unstructured{}, c.created.Names()
	like.SetGroupVersionKind(kind)
	if child.Key.Namespace != c.reference.Run.Namespace {
		like.SetNamespace(child.Key.Namespace)
	}
	if names.Stable(child.Key.Name) {
		like.SetName(child.Key.Name)
		return like
	}
	if len(child.GetOwnerReferences()) == 0 {
		return nil
	}
	labels := maps.Clone(child.GetLabels())
	maps.DeleteFunc(labels, func(_, value string) bool { return !names.Stable(value) })
	like.SetLabels(labels)
	return story.Child(c.object, like)
}

// eachChild gives the verdict of the first child whose trial fails. A trial returns false if it does not apply.
func (c *catalogue) eachChild(none string, trial func(trace.Object, *unstructured.Unstructured) (*session, search.Result, bool)) Result {
	return c.afterCreation(func(*session) Result {
		var last *session
		var result search.Result
		for _, child := range c.children() {
			handle := c.handle(child)
			if handle == nil {
				continue
			}
			if ses, r, applies := trial(child, handle); applies {
				if last, result = ses, r; !r.Passed() {
					break
				}
			}
		}
		if last == nil {
			return inapplicable(none)
		}
		return last.settle(result)
	})
}

// repairs judges a run in which the user tampers with a child. The object's status may tell of that.
func (c *catalogue) repairs(tamper story.Draft) (*session, search.Result, bool) {
	aboutChildren := func(v trace.Violation) bool { return v.Check != trace.SameOutcome || !c.isSubject(v.Key) }
	return c.created, c.against(c.created, aboutChildren, story.Create(c.object), tamper, story.Settle()), true
}

func (c *catalogue) repairDeleted() Result {
	return c.eachChild("the controller creates no children", func(child trace.Object, handle *unstructured.Unstructured) (*session, search.Result, bool) {
		if child.Key.Kind == "Job" || child.Key.Kind == "Namespace" { // work that is done once, and what cannot come back whole
			return nil, search.Result{}, false
		}
		return c.repairs(story.Delete(handle))
	})
}

func (c *catalogue) repairEdited() Result {
	return c.eachChild("no child has replicas or ConfigMap data to edit", func(child trace.Object, handle *unstructured.Unstructured) (*session, search.Result, bool) {
		var value any
		var path []string
		switch obj := child.Object.(type) {
		case *appsv1.Deployment:
			value, path = int64(*obj.Spec.Replicas+1), []string{"spec", "replicas"}
		case *appsv1.StatefulSet:
			value, path = int64(*obj.Spec.Replicas+1), []string{"spec", "replicas"}
		case *corev1.ConfigMap:
			if len(obj.Data) > 0 && (obj.Immutable == nil || !*obj.Immutable) {
				value, path = "edited", []string{"data", slices.Min(slices.Collect(maps.Keys(obj.Data)))}
			}
		}
		if path == nil {
			return nil, search.Result{}, false
		}
		return c.repairs(story.Update(handle, func(live *unstructured.Unstructured) {
			_ = unstructured.SetNestedField(live.Object, value, path...) // the reference has this field
		}))
	})
}

// ownership holds each child to being covered by the collector or by a finalizer.
func (c *catalogue) ownership() Result {
	return c.afterCreation(func(ses *session) Result {
		run, children := c.reference.Run, c.children()
		if len(children) == 0 {
			return inapplicable("the controller creates no children")
		}
		var found []trace.Violation
		subject := c.subject(run)
		owner := run.Rests[len(run.Rests)-1].Objects[subject]
		for _, child := range children {
			if owner != nil && len(child.GetOwnerReferences()) == 0 && len(owner.GetFinalizers()) == 0 {
				found = append(found, violation(run, trace.NoLeaks, child.Key,
					fmt.Sprintf("%s has no owner reference and %s has no finalizer, so nothing is sure to remove it", child.Key, subject)))
			}
		}
		return c.onReference(ses, found)
	})
}

// foreignObject puts someone else's object where a child would go. The controller may fail, and must leave it alone.
func (c *catalogue) foreignObject() Result {
	return c.eachChild("no child has a fixed name that someone else could take", func(child trace.Object, handle *unstructured.Unstructured) (*session, search.Result, bool) {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(child.DeepCopyObject())
		if err != nil || handle.GetName() == "" || child.Key.Namespace == "" {
			return nil, search.Result{}, false
		}
		someone := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: handle.GetNamespace(), Name: "someone-else"}}
		theirs := foreignCopy(content, handle, someone)
		ses, err := c.open(c.with(story.Create(someone), story.Create(theirs), story.Create(c.object), story.Delete(c.object)))
		if err != nil {
			return c.created, search.Result{Err: err}, true
		}
		result := ses.Once(ses.options.Seed, func(run *trace.Run, found []trace.Violation) []trace.Violation {
			lastingError := func(v trace.Violation) bool { return v.Check == trace.Converges && !v.Fatal }
			return append(trespasses(run, child.Key), slices.DeleteFunc(found, lastingError)...)
		})
		// Where the cluster or a webhook refuses such an object, the controller cannot meet one.
		return ses, result, !errors.Is(result.Err, trace.ErrRefused)
	})
}

// foreignCopy returns an object like a child, but controlled by someone else and with data of its own.
func foreignCopy(content map[string]any, handle *unstructured.Unstructured, someone *corev1.ConfigMap) *unstructured.Unstructured {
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
	if kind := handle.GetKind(); kind == "ConfigMap" || kind == "Secret" && content["type"] == string(corev1.SecretTypeOpaque) {
		content["data"] = map[string]any{"theirs": "a2VlcA=="}
	}
	theirs.SetGroupVersionKind(handle.GroupVersionKind())
	theirs.SetNamespace(handle.GetNamespace())
	theirs.SetName(handle.GetName())
	theirs.SetLabels(labels)
	theirs.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: someone.Name, Controller: new(true)}})
	return theirs
}

func trespasses(run *trace.Run, place trace.Key) []trace.Violation {
	for i, e := range run.History {
		for _, change := range e.Changes {
			if e.Role != trace.Controller || change.Old == nil || change.Key.GroupKind() != place.GroupKind() || change.Key.Name != place.Name {
				continue
			}
			check, verb := trace.ValidOwners, "overwrites"
			if change.New == nil || change.New.GetDeletionTimestamp() != nil {
				check, verb = trace.NoWrongDelete, "deletes"
			} else if !reflect.DeepEqual(change.Old.GetOwnerReferences(), change.New.GetOwnerReferences()) {
				verb = "takes over"
			}
			return []trace.Violation{{Check: check, Key: change.Key, Entries: i + 1, Harm: trace.Lost, Culprit: e, Message: fmt.Sprintf("the controller %s %s, which someone else controls", verb, change.Key)}}
		}
	}
	return nil
}
