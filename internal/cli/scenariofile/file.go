// Package scenariofile reads scenarios, waivers and updates from YAML, as
// docs/scenario-files.md describes them.
//
// An unknown key is an error, and every error has the file, line and column.
// The limits on size and nesting are those of package manifest.
package scenariofile

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
	"github.com/seatrial-dev/seatrial/scenarios"
)

const (
	// formatVersion is the newest version of the format.
	formatVersion = 1
	// maxSteps bounds a scenario, whose every step takes real time in each run.
	maxSteps = 1000
)

// A File is one scenario.
type File struct {
	// Name is by default the file's, without its extension.
	Name string
	// Explore, the default, asks for faults and races. Otherwise the steps run once.
	Explore bool
	Horizon time.Duration
	// Objects exist from the start.
	Objects []*unstructured.Unstructured
	Steps   []scenarios.Step
	Waivers []checks.Waiver
}

// Read reads a scenario for the given cluster. Paths in it start from its folder.
func Read(path string, cluster *Cluster) (File, error) {
	data, err := manifest.ReadFile(nil, path)
	if err != nil {
		return File{}, err
	}
	return decode(path, data, cluster)
}

func decode(path string, data []byte, cluster *Cluster) (File, error) {
	f := File{Name: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), Explore: true}
	root, err := parse(path, data)
	if err != nil {
		return f, err
	}
	if fields, _ := root.value.(map[string]any); fields["version"] != nil && fields["version"] != int64(formatVersion) {
		_, version := root.entry("version")
		return f, version.place(fmt.Errorf("this Seatrial reads version %d of the format only", formatVersion))
	}
	s := &stepReader{Cluster: cluster, dir: filepath.Dir(path)}
	err = root.read(keys{
		"version": func(item) error { return nil },
		"name":    text(&f.Name),
		"explore": flag(&f.Explore),
		"horizon": duration(&f.Horizon),
		"objects": s.objects(&f.Objects),
		"steps":   s.steps(&f.Steps),
		"waivers": waivers(&f.Waivers),
	}, "steps")
	if err == nil && len(f.Steps) == 0 {
		err = root.place(errors.New("there are no steps"))
	}
	return f, err
}

// ReadWaivers reads a list of waivers, alone or under the key waivers, as a failure prints it.
func ReadWaivers(path string) (list []checks.Waiver, err error) {
	data, err := manifest.ReadFile(nil, path)
	if err != nil {
		return nil, err
	}
	root, err := parse(path, data)
	if err != nil {
		return nil, err
	}
	if fields, _ := root.value.(map[string]any); fields["waivers"] != nil {
		err = root.read(keys{"waivers": waivers(&list)})
		return list, err
	}
	err = waivers(&list)(root)
	return list, err
}

func waivers(list *[]checks.Waiver) reader {
	return each(func(it item) error {
		var w checks.Waiver
		err := it.read(keys{
			"check": text(&w.Check), "kind": text(&w.Kind), "name": text(&w.Name), "reason": text(&w.Reason),
			"fields": each(func(it item) error {
				w.Fields = append(w.Fields, "")
				return text(&w.Fields[len(w.Fields)-1])(it)
			}),
		}, "check", "reason")
		if err != nil {
			return err
		}
		*list = append(*list, w)
		return checks.Validate(w)
	})
}

// ReadUpdates returns a step for each document in the files. A document with a
// kind is obj as it should become, and any other is a JSON merge patch for it.
func ReadUpdates(obj *unstructured.Unstructured, cluster *Cluster, paths ...string) (steps []scenarios.Step, err error) {
	current := obj.DeepCopy()
	for _, path := range paths {
		data, err := manifest.ReadFile(nil, path)
		if err != nil {
			return nil, err
		}
		before := len(steps)
		err = manifest.Documents(path, data, func(doc any) error {
			patch, err := patchTo(current, doc)
			if err != nil {
				return err
			}
			previous := current.DeepCopy()
			if merge(patch)(current); reflect.DeepEqual(current, previous) {
				return errors.New("the update changes nothing")
			}
			steps = append(steps, scenarios.Update(obj, merge(patch)))
			return cluster.checkFields(current)
		})
		if err != nil {
			return nil, err
		}
		if len(steps) == before {
			return nil, fmt.Errorf("%s is empty", path)
		}
	}
	return steps, nil
}

func patchTo(current *unstructured.Unstructured, doc any) ([]byte, error) {
	fields, ok := doc.(map[string]any)
	if !ok {
		return nil, errors.New("want an object or a merge patch")
	}
	if fields["kind"] == nil {
		return json.Marshal(fields)
	}
	next := &unstructured.Unstructured{Object: fields}
	if next.GroupVersionKind() != current.GroupVersionKind() || next.GetName() != current.GetName() {
		return nil, fmt.Errorf("it is %s %s %q, and the sample is %s %s %q",
			next.GetAPIVersion(), next.GetKind(), next.GetName(),
			current.GetAPIVersion(), current.GetKind(), current.GetName())
	}
	next.SetNamespace(current.GetNamespace())
	scrub(next)
	return client.MergeFrom(current).Data(next)
}

// merge returns an edit that applies a patch, which must be a JSON object.
func merge(patch []byte) func(*unstructured.Unstructured) {
	return func(obj *unstructured.Unstructured) {
		// None of these can fail on two JSON objects.
		data, _ := json.Marshal(obj.Object)
		data, _ = jsonpatch.MergePatch(data, patch)
		obj.Object = nil
		_ = utiljson.Unmarshal(data, &obj.Object)
	}
}
