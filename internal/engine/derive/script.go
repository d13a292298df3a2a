package derive

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/seatrial-dev/seatrial/internal/cluster/controllers"
	"github.com/seatrial-dev/seatrial/internal/engine/derive/edits"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// fates holds each fate's name in Go and in scenario files.
var fates = map[controllers.Fate][2]string{
	controllers.Ready: {"PodsRunning", "running"}, controllers.Hold: {"PodsHeld", "held"},
	controllers.Unready: {"PodsUnready", "unready"}, controllers.Evict: {"PodsEvicted", "evicted"},
}

// Script returns the steps of a plan's story as lines of Go, or of a scenario file.
func (d *Deriver) Script(plan trace.Plan, yaml bool) (lines []string) {
	steps, err := d.Compile(plan.Story)
	if err != nil {
		return nil
	}
	add := func(inGo, inFile string) {
		if yaml {
			lines = append(lines, inFile)
		} else {
			lines = append(lines, inGo)
		}
	}
	for i, act := range plan.Story.Acts {
		inGo, inFile := d.spell(i, plan.Story.Acts)
		if act.Do == trace.TakeStep {
			inGo, inFile = fmt.Sprintf("// your step %d: %s",
				act.Step, steps[i].Name), fmt.Sprintf("# your step %d: %s", act.Step, steps[i].Name)
		} else if inGo += ","; inFile == "" {
			inFile = "# only in Go: " + steps[i].Name
		}
		add(inGo, inFile)
	}
	if plan.Probe == trace.ProbeRestart {
		add("scenarios.Restart(),", "- restart")
	}
	return lines
}

// spell writes the ith act in Go and, if scenario files have such a step, for one of those.
func (d *Deriver) spell(i int, acts []trace.Act) (inGo, inFile string) {
	act := acts[i]
	object, named := goRef(act.Object), fileRef(act.Object)
	switch act.Do {
	case trace.Create, trace.CreateForeign:
		obj, _ := d.created(act) // it has compiled
		unstructured.RemoveNestedField(obj.Object, "status")
		text := asJSON(redact.Content(obj.GroupVersionKind().GroupKind(), obj.Object))
		return fmt.Sprintf("scenarios.Create(scenarios.Object(%s))", quote(text)), "- create: " + text
	case trace.Update:
		patch := asJSON(redact.Content(kindOf(act.Object).GroupKind(), d.patch(i, acts)))
		return fmt.Sprintf("scenarios.Patch(%s, %s)",
			object, quote(patch)), fmt.Sprintf("- update: {object: %s, patch: %s}", named, patch)
	case trace.Delete:
		if act.With == "" {
			return fmt.Sprintf("scenarios.Delete(%s)", object), fmt.Sprintf("- delete: {object: %s}", named)
		}
		return fmt.Sprintf("scenarios.Delete(%s, client.PropagationPolicy(%q))",
			object, act.With), fmt.Sprintf("- delete: {object: %s, policy: %s}", named, act.With)
	case trace.DirectPods:
		fate := fates[controllers.Fate(act.With)]
		return fmt.Sprintf("scenarios.Pods(%s, scenarios.%s)",
			object, fate[0]), fmt.Sprintf("- pods: {object: %s, state: %s}", named, fate[1])
	case trace.BreakPods:
		return fmt.Sprintf("scenarios.BreakPods(%q)", act.With), ""
	case trace.Restore:
		return fmt.Sprintf("scenarios.Restore(%s)", object), ""
	case trace.FailWrites:
		return fmt.Sprintf("scenarios.Inject(faults.On(faults.Write, nil).Where(func(r faults.Request) bool { return "+
			"r.Kind != \"Lease\" && r.Kind != %q }).ServerError())", act.Object.Kind), ""
	}
	return "scenarios.Heal()", "- heal"
}

// patch returns the merge patch that does what the ith act does, after those before it.
func (d *Deriver) patch(i int, acts []trace.Act) map[string]any {
	was := map[string]any{}
	if o := d.original(d.sample.state, acts[i]); o != nil {
		was = contentOf(o.Object.Object)
	}
	var now map[string]any
	for j, act := range acts[:i+1] {
		if describe(act.Object) != describe(acts[i].Object) {
			continue
		}
		now = contentOf(&unstructured.Unstructured{Object: was})
		for _, e := range d.resolve(act) {
			_ = edits.Apply(now, e) // the run has applied it
		}
		if j < i {
			was = now
		}
	}
	patch := map[string]any{}
	for _, path := range edits.Changed(was, now) {
		_ = unstructured.SetNestedField(patch, edits.Get(now, path...), path...) // it holds only maps
	}
	return patch
}

func asJSON[V any](value V) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it came from JSON
	return strings.TrimSpace(text.String())
}

func quote(text string) string {
	if strconv.CanBackquote(text) {
		return "`" + text + "`"
	}
	return strconv.Quote(text)
}

func goRef(ref trace.Ref) string {
	plain := ref
	plain.Owner = nil
	obj := handle(plain)
	if ref.Owner == nil {
		return fmt.Sprintf("scenarios.Object(%s)", quote(asJSON(obj.Object)))
	}
	obj.SetLabels(ref.Labels)
	return fmt.Sprintf("scenarios.Child(%s, scenarios.Object(%s))", goRef(*ref.Owner), quote(asJSON(obj.Object)))
}

func fileRef(ref trace.Ref) string {
	fields := map[string]json.RawMessage{}
	for key, value := range map[string]string{
		"apiVersion": ref.APIVersion, "kind": ref.Kind, "namespace": ref.Namespace, "name": ref.Name,
	} {
		if value != "" {
			fields[key] = json.RawMessage(asJSON(value))
		}
	}
	if ref.Owner != nil {
		maps.Copy(fields, map[string]json.RawMessage{
			"childOf": json.RawMessage(fileRef(*ref.Owner)), "labels": json.RawMessage(asJSON(ref.Labels)),
		})
	}
	return asJSON(fields)
}
