package scenariofile

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

func verbSet(set *inject.Verb) reader {
	return each(func(it item) error {
		verb, err := inject.ParseVerb(fmt.Sprint(it.value))
		if err != nil || verb&inject.Outside != 0 {
			return fmt.Errorf("unknown verb %q; the verbs are get, list, watch, create, update, patch, apply, "+
				"delete, deletecollection, read, write and any", fmt.Sprint(it.value))
		}
		*set |= verb
		return nil
	})
}

// rule reads a fault rule, and adds it to the list.
func (s *stepReader) rule(list *[]faults.Rule) reader {
	return func(it item) error {
		var r inject.Rule
		var obj *unstructured.Unstructured
		var name, namespace string
		var patch []byte
		delay := time.Duration(-1)
		if err := it.read(keys{
			"fault": oneOf(&name, inject.Names()...), "delay": duration(&delay),
			"patch": document(&patch), "optional": flag(&r.Optional),
			"verbs": verbSet(&r.Verbs), "object": s.reference(&obj, false), "namespace": text(&namespace),
			"subresource": into(&r.Subresource, "text"), "labels": labelSet(&r.Labels),
			"nth": positive(&r.Nth), "times": positive(&r.Times), "every": positive(&r.Every), "for": duration(&r.For),
			"probability": positive(&r.Probability), "seed": into(&r.Seed, "a whole number"),
		}, "fault", "verbs"); err != nil {
			return err
		}
		if obj != nil {
			r.Target, r.Mistake = inject.TargetOf(obj)
			r.Labels = labels.Merge(r.Labels, obj.GetLabels())
		}
		r.Namespace = cmp.Or(namespace, r.Namespace)
		r.Fault, _ = inject.Named(name)
		switch {
		case delay >= 0 && r.Fault.Delay == 0:
			return fmt.Errorf("%s takes no delay", name)
		case patch != nil && r.Fault.Kind != inject.CompetingWrite:
			return fmt.Errorf("%s takes no patch", name)
		case delay >= 0:
			r.Fault.Delay = delay
		}
		r.Fault.Patch = string(patch)
		*list = append(*list, faults.Rule(inject.HandleOf(r)))
		return r.Validate()
	}
}
