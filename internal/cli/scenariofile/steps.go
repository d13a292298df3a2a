package scenariofile

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/matchers"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// A stepReader reads the steps of one file.
type stepReader struct {
	*Cluster
	dir   string
	count int
}

type stepList = []scenarios.Step

var podStates = map[string]scenarios.PodFate{
	"held": scenarios.PodsHeld, "running": scenarios.PodsRunning, "unready": scenarios.PodsUnready,
	"failed": scenarios.PodsFailed, "succeeded": scenarios.PodsSucceeded, "evicted": scenarios.PodsEvicted,
}

// steps reads steps of any kind.
func (s *stepReader) steps(list *stepList) reader {
	known := s.writes(list)
	add := func(step scenarios.Step) { *list = append(*list, step) }
	for name, step := range map[string]func() scenarios.Step{
		"settle": scenarios.Settle, "restart": scenarios.Restart, "heal": scenarios.Heal,
	} {
		known[name] = func(it item) error {
			if fields, isMap := it.value.(map[string]any); it.value != nil &&
				it.value != true && (!isMap || len(fields) > 0) {
				return fmt.Errorf("%s takes no value", name)
			}
			add(step())
			return nil
		}
	}
	known["advance"] = func(it item) error {
		var d time.Duration
		err := duration(&d)(it)
		add(scenarios.Advance(d))
		return err
	}
	known["inject"] = func(it item) error {
		var rules []faults.Rule
		err := each(s.rule(&rules))(it)
		add(scenarios.Inject(rules...))
		return err
	}
	known["concurrently"] = func(it item) error {
		var group stepList
		err := s.oneEach(&group, s.writes(&group))(it)
		add(scenarios.Concurrently(group...))
		return err
	}
	known["pods"] = func(it item) error {
		var obj *unstructured.Unstructured
		var state string
		err := it.read(keys{
			"object": s.reference(&obj, true), "state": oneOf(&state, slices.Sorted(maps.Keys(podStates))...),
		}, "object", "state")
		add(scenarios.Pods(obj, podStates[state]))
		return err
	}
	known["hold"], known["rejected"] = s.hold(add), s.rejected(add)
	known["expect"], known["until"] = s.expectation(add, scenarios.Expect), s.expectation(add, scenarios.Until)
	return s.oneEach(list, known)
}

// oneEach reads a list whose items each have one key, or are the name of a key with no value.
func (s *stepReader) oneEach(list *stepList, known keys) reader {
	return each(func(it item) error {
		if s.count++; s.count > maxSteps {
			return fmt.Errorf("a scenario may have no more than %d steps", maxSteps)
		}
		if name, ok := it.value.(string); ok {
			it.value = map[string]any{name: nil}
		}
		if fields, ok := it.value.(map[string]any); ok && len(fields) != 1 {
			return errors.New("a step has exactly one key: check the dashes and the indentation")
		}
		before := len(*list)
		err := it.read(known)
		for i := before; i < len(*list); i++ {
			(*list)[i] = (*list)[i].At(callsite.Format(filepath.ToSlash(it.file), it.node.Line))
		}
		return err
	})
}

// writes gives the steps that can race with others, or be rejected.
func (s *stepReader) writes(list *stepList) keys {
	update := func(step func(*unstructured.Unstructured, func(*unstructured.Unstructured)) scenarios.Step) reader {
		return func(it item) error {
			var obj *unstructured.Unstructured
			var patch []byte
			if err := it.read(keys{"object": s.reference(&obj, true), "patch": document(&patch)},
				"object", "patch"); err != nil {
				return err
			}
			*list = append(*list, step(obj, merge(patch)))
			patched := obj.DeepCopy()
			merge(patch)(patched)
			_, place := it.entry("patch")
			return place.place(s.checkPatch(patched))
		}
	}
	return keys{
		"create": func(it item) error {
			var objects []*unstructured.Unstructured
			err := s.objects(&objects)(it)
			for _, obj := range objects {
				*list = append(*list, scenarios.Create(obj))
			}
			return err
		},
		"update":       update(scenarios.Update[*unstructured.Unstructured]),
		"updateStatus": update(scenarios.UpdateStatus[*unstructured.Unstructured]),
		"delete": func(it item) (err error) {
			var obj *unstructured.Unstructured
			var options client.DeleteOptions
			if _, short := it.value.(string); short {
				err = s.reference(&obj, true)(it)
			} else {
				err = it.read(keys{
					"object":             s.reference(&obj, true),
					"gracePeriodSeconds": into(&options.GracePeriodSeconds, "a whole number"),
					"policy": func(it item) error {
						options.PropagationPolicy = new(metav1.DeletionPropagation)
						return oneOf(options.PropagationPolicy, metav1.DeletePropagationBackground,
							metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan)(it)
					},
				}, "object")
			}
			*list = append(*list, scenarios.Delete(obj, &options))
			return err
		},
	}
}

// checkPatch finds a misspelt field in what a patch makes of an empty object.
// Other complaints may only be about what the live object has.
func (s *stepReader) checkPatch(patched *unstructured.Unstructured) error {
	if err := s.checkFields(patched); err != nil && strings.Contains(err.Error(), "unknown field") {
		return err
	}
	return nil
}

func (s *stepReader) hold(add func(scenarios.Step)) reader {
	return func(it item) error {
		var verbs faults.Verb
		var obj *unstructured.Unstructured
		if err := it.read(keys{"verbs": verbSet(&verbs), "object": s.reference(&obj, false)},
			"verbs", "object"); err != nil {
			return err
		}
		if obj.GetLabels() != nil {
			return errors.New("a hold cannot select by labels")
		}
		add(scenarios.Hold(verbs, obj))
		return nil
	}
}

func (s *stepReader) rejected(add func(scenarios.Step)) reader {
	return func(it item) error {
		var write stepList
		var reason metav1.StatusReason
		var field, message string
		known := s.writes(&write)
		known["field"], known["message"] = text(&field), text(&message)
		known["reason"] = oneOf(&reason, metav1.StatusReasonInvalid,
			metav1.StatusReasonForbidden, metav1.StatusReasonBadRequest,
			metav1.StatusReasonConflict, metav1.StatusReasonInternalError)
		if err := it.read(known); err != nil {
			return err
		}
		if len(write) != 1 || field != "" && reason == "" {
			return errors.New("want one write, and a reason if there is a field")
		}
		wanted := []types.GomegaMatcher{gomega.MatchError(gomega.ContainSubstring(message))}
		if reason != "" {
			apiError := matchers.BeAPIError(reason)
			if field != "" {
				apiError.OnField(field)
			}
			wanted = append(wanted, apiError)
		}
		add(scenarios.Rejected(write[0], gomega.And(wanted...)))
		return nil
	}
}
