package conform

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/seatrial-dev/seatrial/internal/cli/scenariofile"
)

// A sample is a custom resource to judge the operator by.
type sample struct {
	file   string
	object *unstructured.Unstructured
	// needs holds the objects that exist before it.
	needs []*unstructured.Unstructured
}

// readSamples gives each sample the other objects of its file, and the samples that it refers to.
func readSamples(cluster *scenariofile.Cluster, files []string) ([]sample, error) {
	alone := make([]sample, len(files))
	for i, file := range files {
		var err error
		if alone[i], err = readSample(cluster, file); err != nil {
			return nil, err
		}
	}
	samples := slices.Clone(alone)
	for i, s := range alone {
		reached := []sample{s}
		for next := 0; next < len(reached); next++ {
			for _, other := range alone {
				known := slices.ContainsFunc(reached, func(s sample) bool { return s.object == other.object })
				if !known && mentions(reached[next].object.Object["spec"], other.object.GetName()) {
					reached = append(reached, other)
					samples[i].needs = slices.Concat(other.needs,
						[]*unstructured.Unstructured{other.object}, samples[i].needs)
				}
			}
		}
		samples[i].needs = distinct(samples[i].needs)
	}
	return samples, nil
}

// readSample takes a file to hold one custom resource and, it may be, what that needs.
func readSample(cluster *scenariofile.Cluster, file string) (sample, error) {
	objects, err := cluster.Objects(file)
	if err != nil {
		return sample{}, err
	}
	custom := slices.DeleteFunc(slices.Clone(objects), func(obj *unstructured.Unstructured) bool {
		return len(objects) > 1 && !cluster.Custom(obj)
	})
	if len(custom) != 1 {
		return sample{}, fmt.Errorf("%s holds %d custom resources: leave the sample there, "+
			"and give the others with --prerequisites", file, len(custom))
	}
	s := sample{file: file, object: custom[0]}
	if s.object.GetName() == "" {
		return sample{}, fmt.Errorf("%s: the %s has no name", file, s.object.GetKind())
	}
	s.needs = slices.DeleteFunc(objects, func(obj *unstructured.Unstructured) bool { return obj == s.object })
	return s, nil
}

// mentions reports whether a JSON value holds a name anywhere, as a whole string.
func mentions(value any, name string) bool {
	holds := func(inner any) bool { return mentions(inner, name) }
	switch v := value.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(v)), holds)
	case []any:
		return slices.ContainsFunc(v, holds)
	}
	return value == name
}

// distinct drops the repeats of objects that several files hold.
func distinct(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	seen := map[[3]string]bool{}
	return slices.DeleteFunc(slices.Clone(objects), func(obj *unstructured.Unstructured) bool {
		id := [3]string{obj.GetKind(), obj.GetNamespace(), obj.GetName()}
		repeated := seen[id]
		seen[id] = true
		return repeated
	})
}
