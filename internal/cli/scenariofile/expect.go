package scenariofile

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/matchers"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// expectation reads the map of expect or until.
func (s *stepReader) expectation(
	add func(scenarios.Step), step func(runtime.Object, types.GomegaMatcher, ...client.ListOption) scenarios.Step,
) reader {
	return func(it item) error {
		var obj, all *unstructured.Unstructured
		w := new(wanted)
		known := s.assertions(w)
		known["object"], known["list"] = s.reference(&obj, true), s.reference(&all, false)
		known["gone"], known["count"] = into(&w.gone, "true or false"), into(&w.count, "a whole number")
		if err := it.read(known); err != nil {
			return err
		}
		switch gone := w.gone != nil && *w.gone; {
		case (obj == nil) == (all == nil):
			return errors.New("want either object or list")
		case all != nil && (w.gone != nil || w.count == nil || all.GetName() != ""):
			return errors.New("a list takes a kind with no name, and a count")
		case obj != nil && w.count != nil:
			return errors.New("count is for a list")
		case gone && len(w.each) > 0:
			return errors.New("nothing else can hold of an object that is gone")
		case gone:
			add(step(obj, matchers.BeGone()))
		case obj != nil:
			add(step(obj, w))
		default:
			list := new(unstructured.UnstructuredList)
			list.SetGroupVersionKind(all.GroupVersionKind().GroupVersion().WithKind(all.GetKind() + "List"))
			add(step(list, w, client.InNamespace(all.GetNamespace()), client.MatchingLabels(all.GetLabels())))
		}
		return nil
	}
}

// assertions gives the keys that say something of one object.
func (s *stepReader) assertions(w *wanted) keys {
	add := func(m types.GomegaMatcher) {
		w.each = append(w.each, func(client.Client) types.GomegaMatcher { return m })
	}
	either := func(m types.GomegaMatcher) reader {
		return func(it item) error {
			var holds bool
			err := flag(&holds)(it)
			if !holds {
				m = gomega.Not(m)
			}
			add(m)
			return err
		}
	}
	owner := func(controller bool) reader {
		return each(func(it item) error {
			var obj *unstructured.Unstructured
			if err := s.reference(&obj, true)(it); err != nil {
				return err
			}
			if obj.GetName() == "" {
				return errors.New("an owner is given by its name")
			}
			ref := map[string]any{"kind": obj.GetKind(), "name": obj.GetName()}
			if controller {
				ref["controller"] = true
			}
			fields, err := json.Marshal(map[string]any{"metadata": map[string]any{"ownerReferences": []any{ref}}})
			add(matchers.ContainYAML(string(fields)))
			w.each = append(w.each, func(c client.Client) types.GomegaMatcher { return matchers.HaveValidOwners().In(c) })
			return err
		})
	}
	return keys{
		"ready": either(matchers.BeReady()), "terminating": either(matchers.BeTerminating()),
		"orphaned": either(matchers.BeOrphaned()),
		"ownedBy":  owner(false), "controlledBy": owner(true),
		"contains": func(it item) error {
			var fields []byte
			err := document(&fields)(it)
			add(matchers.ContainYAML(string(fields)))
			return err
		},
		"finalizer": each(func(it item) error {
			var name string
			err := text(&name)(it)
			add(matchers.HaveFinalizer(name))
			return err
		}),
		"event": each(func(it item) error {
			var reason string
			err := text(&reason)(it)
			w.each = append(w.each, func(c client.Client) types.GomegaMatcher { return matchers.HaveEvent(reason).In(c) })
			return err
		}),
		"condition": each(func(it item) error {
			m, err := condition(it)
			add(m)
			return err
		}),
	}
}

func condition(it item) (types.GomegaMatcher, error) {
	var conditionType, reason, message string
	var current bool
	status := metav1.ConditionTrue
	err := it.read(keys{
		"type": text(&conditionType), "reason": text(&reason), "message": text(&message), "current": flag(&current),
		"status": oneOf(&status, metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown),
	}, "type")
	m := matchers.HaveCondition(conditionType, status)
	if reason != "" {
		m.WithReason(reason)
	}
	if message != "" {
		m.WithMessage(message)
	}
	if current {
		m.Current()
	}
	return m, err
}

// wanted matches an object that exists, or every item of a list, with several matchers.
type wanted struct {
	each  []func(client.Client) types.GomegaMatcher
	gone  *bool
	count *uint

	client  client.Client
	failure string
}

// In is how a scenario hands over the cluster of a run.
func (w *wanted) In(c client.Client) *wanted {
	w.client = c
	return w
}

func (w *wanted) Match(actual any) (bool, error) {
	var objects []unstructured.Unstructured
	switch actual := actual.(type) {
	case *unstructured.UnstructuredList:
		objects, w.failure = actual.Items, fmt.Sprintf("want a count of %d, have %d", *w.count, len(actual.Items))
		if uint(len(objects)) != *w.count {
			return false, nil
		}
	case *unstructured.Unstructured:
		if objects, w.failure = append(objects, *actual), "it does not exist"; actual.GetUID() == "" {
			return false, nil
		}
	default:
		return false, fmt.Errorf("got %T, want an object", actual)
	}
	for i := range objects {
		for _, matcher := range w.each {
			m := matcher(w.client)
			if ok, err := m.Match(&objects[i]); err != nil || !ok {
				w.failure = m.FailureMessage(&objects[i])
				return false, err
			}
		}
	}
	return true, nil
}

func (w *wanted) FailureMessage(any) string        { return w.failure }
func (w *wanted) NegatedFailureMessage(any) string { return "it matches" }
