package scenarios

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/seatrial-dev/seatrial/internal/engine/story"
)

// Object returns the object that a text in YAML or JSON describes, as the report of a derived story writes it.
// It is meant for literals, and panics if the text is not an object with a kind.
func Object(text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), obj); err != nil {
		panic(fmt.Sprintf("scenarios.Object: %v", err))
	}
	return obj
}

// Patch applies a merge patch, in YAML or JSON, to the live object that obj names. A null removes a field.
func Patch(obj client.Object, patch string) Step {
	data, mistake := yaml.YAMLToJSON([]byte(patch))
	draft := story.Patch(obj, data)
	return Step(story.Group(func(scheme *runtime.Scheme) ([]story.Step, error) {
		if mistake != nil {
			return nil, fmt.Errorf("the patch: %w", mistake)
		}
		return story.Compile([]story.Draft{draft}, scheme)
	}))
}

// Restore waits for rest, and replaces the object that obj names and its children by copies, as a backup tool does.
// The copies have new UIDs, no status and no owners. The controller then restarts.
func Restore(obj client.Object) Step { return Step(story.Restore(obj)) }
