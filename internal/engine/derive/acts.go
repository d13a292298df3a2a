package derive

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/internal/cluster/controllers"
	"github.com/seatrial-dev/seatrial/internal/engine/derive/edits"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// ErrOutdated marks a story that names what the scenario no longer has.
var ErrOutdated = fmt.Errorf("the derived story %w", trace.ErrImpossible)

func kindOf(ref trace.Ref) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
}

// describe names an object as a sentence does.
func describe(ref trace.Ref) string {
	if ref.Owner != nil {
		return fmt.Sprintf("a %s of %s", ref.Kind, describe(*ref.Owner))
	}
	return trace.Key{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}.String()
}

// handle returns the target of a step.
func handle(ref trace.Ref) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kindOf(ref))
	obj.SetNamespace(ref.Namespace)
	obj.SetName(ref.Name)
	if ref.Owner == nil {
		return obj
	}
	obj.SetLabels(ref.Labels)
	return story.Child(handle(*ref.Owner), obj)
}

func contentOf(obj client.Object) map[string]any {
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(obj.DeepCopyObject()) // the cluster has stored it
	return content
}

// Compile returns the steps of a story.
func (d *Deriver) Compile(s *trace.Story) ([]story.Step, error) {
	var steps []story.Step
	for _, act := range s.Acts {
		if act.Do == trace.TakeStep {
			if act.Step > len(d.Steps) {
				return nil, fmt.Errorf("%w: there is no step %d", ErrOutdated, act.Step)
			}
			step := d.Steps[act.Step-1]
			step.Joined = false
			steps = append(steps, step)
			continue
		}
		draft, err := d.draft(act)
		if err != nil {
			return nil, err
		}
		compiled, err := story.Compile([]story.Draft{draft.At("derived")}, d.Cluster.Scheme)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrOutdated, err)
		}
		if len(act.Edits) > 0 {
			compiled[0].Name += ": " + d.changes(act)
		}
		steps = append(steps, compiled...)
	}
	return steps, nil
}

func (d *Deriver) draft(act trace.Act) (story.Draft, error) {
	if d.sampled().state == nil {
		return story.Draft{}, fmt.Errorf("%w: %s", ErrOutdated, d.sample.caveat())
	}
	target := handle(act.Object)
	switch act.Do {
	case trace.Create, trace.CreateForeign:
		obj, err := d.created(act)
		if err != nil {
			return story.Draft{}, err
		}
		return story.CreateWithStatus(obj), nil
	case trace.Update:
		return story.Edit(target, d.resolve(act), edits.Apply), nil
	case trace.Delete:
		if act.With == "" {
			return story.Delete(target), nil
		}
		return story.Delete(target, client.PropagationPolicy(act.With)), nil
	case trace.DirectPods:
		return story.Pods(target, controllers.Fate(act.With)), nil
	case trace.BreakPods:
		return story.BreakPods(act.With), nil
	case trace.Restore:
		return story.Restore(target), nil
	case trace.FailWrites:
		spared := func(r faults.Request) bool { return r.Kind != "Lease" && r.Kind != act.Object.Kind }
		return story.Inject(faults.On(faults.Write, nil).Where(spared).Times(maxFailures).ServerError().Optional()), nil
	}
	return story.Heal(), nil
}

// original returns the object of the sample whose values an act works from, or nil.
func (d *Deriver) original(at *state, act trace.Act) *object {
	if act.Like.Kind != "" {
		return at.one(act.Like)
	}
	return at.one(act.Object)
}

// created returns the object that an act creates.
func (d *Deriver) created(act trace.Act) (*unstructured.Unstructured, error) {
	obj, like := handle(act.Object), d.original(d.sample.state, act)
	switch {
	case like == nil && act.Like.Kind == "" && slices.Contains([]string{"Namespace", "ConfigMap"}, act.Object.Kind):
		return obj, nil
	case like == nil:
		return nil, fmt.Errorf("%w: the scenario has no object to copy for %s", ErrOutdated, describe(act.Object))
	case act.Do == trace.CreateForeign:
		return foreignCopy(contentOf(like.Object.Object), obj), nil
	}
	obj.Object = contentOf(d.written(like))
	delete(obj.Object, "status")
	// A status that the controller does not write is the user's, who plays another controller.
	if status := contentOf(like.Object.Object)["status"]; status != nil &&
		!slices.ContainsFunc(d.sample.run.History, func(e *trace.Entry) bool {
			return e.Role != trace.User &&
				slices.ContainsFunc(e.Changes, func(c trace.Change) bool { return c.Key == like.Key })
		}) {
		obj.Object["status"] = status
	}
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", name)
	}
	obj.SetGroupVersionKind(kindOf(act.Object))
	obj.SetNamespace(act.Object.Namespace)
	obj.SetName(act.Object.Name)
	var err error
	for _, e := range d.resolve(act) {
		err = errors.Join(err, edits.Apply(obj.Object, e))
	}
	return obj, err
}

// resolve puts the values of the user's story into an act's edits.
func (d *Deriver) resolve(act trace.Act) []trace.Edit {
	resolved := slices.Clone(act.Edits)
	for i, e := range resolved {
		if e.Op != trace.Reset && e.Op != trace.Alter {
			continue
		}
		var value any
		if o := d.original(cmp.Or(d.sample.after(cmp.Or(e.Step, d.sample.point())), d.sample.state), act); o != nil {
			value = edits.Get(contentOf(o.Object.Object), e.Path...)
		}
		if text, ok := value.(string); ok && e.Op == trace.Alter {
			value = alter(text, act.Object.Kind == "Secret")
		}
		if resolved[i] = edits.Set(value, e.Path...); value == nil {
			resolved[i] = edits.Remove(e.Path...)
		}
	}
	return resolved
}

// alter changes a value so that it most likely still parses.
func alter(text string, encoded bool) string {
	if encoded {
		plain, _ := base64.StdEncoding.DecodeString(text) // the server has checked it
		return base64.StdEncoding.EncodeToString([]byte(alter(string(plain), false)))
	}
	if n, err := strconv.Atoi(text); err == nil {
		return strconv.Itoa(n + 1)
	}
	if is, err := strconv.ParseBool(text); err == nil {
		return strconv.FormatBool(!is)
	}
	if strings.ContainsAny(text, "\n{") {
		return text + "\n"
	}
	return text + "-changed"
}

// changes says what an act's edits do. It shows only values that Seatrial made up.
func (d *Deriver) changes(act trace.Act) string {
	const maxValue = 80
	var parts []string
	for i, e := range act.Edits {
		path := edits.Text(e.Path)
		switch {
		case e.Op == trace.Set && len(e.Value) <= maxValue:
			parts = append(parts, fmt.Sprintf("set %s to %s", path, e.Value))
		case e.Op == trace.Copy:
			parts = append(parts, fmt.Sprintf("copy %s to %s", edits.Text(e.From), path))
		case e.Op == trace.Reset && d.resolve(act)[i].Op == trace.Remove:
			parts = append(parts, "remove "+path)
		case e.Op == trace.Reset && e.Step > len(d.Steps)-d.Updates:
			parts = append(parts, "set "+path+" as the update does")
		case e.Op == trace.Reset && e.Step != 0:
			parts = append(parts, fmt.Sprintf("set %s as step %d does", path, e.Step))
		case e.Op == trace.Reset:
			parts = append(parts, "put "+path+" back")
		default:
			parts = append(parts, string(e.Op)+" "+path)
		}
	}
	return strings.Join(parts, ", ")
}

// told says what the story's own acts do, for a message.
func (d *Deriver) told(s *trace.Story) string {
	var parts []string
	var last string
	for _, act := range s.Acts[s.Lead:] {
		name := describe(act.Object)
		switch {
		case act.Do == trace.Update && name == last:
			parts = append(parts, d.changes(act))
		case act.Do == trace.Update:
			parts = append(parts, d.changes(act)+" in "+name)
		case act.Do == trace.Create && len(act.Edits) > 0:
			parts = append(parts, "create "+name+" and "+d.changes(act))
		case act.Do == trace.Create, act.Do == trace.Delete, act.Do == trace.Restore:
			parts = append(parts, string(act.Do)+" "+name)
		}
		last = name
	}
	return strings.Join(parts, ", then ")
}
