// Package conform runs the conformance catalogue, and scenario files, against an
// operator, and reports the verdicts to people and to CI systems.
package conform

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cli/scenariofile"
	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// Inputs are the files that say what to test, and the choice among the cases.
type Inputs struct {
	// Objects each hold a sample. Without one, only the scenario files run.
	Objects                                    []string
	Updates, Prerequisites, Waivers, Scenarios []string
	// Namespace is for objects that name none.
	Namespace string
	// Only and Skip are patterns for the names of cases.
	Only, Skip []string
}

// Plan reads every file, and returns the chosen cases. Base has the cluster,
// the operator and the options that they share.
func Plan(base engine.Spec, in Inputs) ([]engine.Case, error) {
	if len(in.Objects) == 0 && (len(in.Scenarios) == 0 || len(in.Updates) > 0) {
		return nil, errors.New("name a sample object with --object, or a scenario with --scenario")
	}
	if len(in.Objects) > 1 && len(in.Updates) > 0 {
		return nil, errors.New("--update is for one sample: name it with --object")
	}
	cluster, err := scenariofile.NewCluster(base.Cluster.CRDs, in.Namespace)
	if err != nil {
		return nil, err
	}
	for _, file := range in.Waivers {
		waivers, err := scenariofile.ReadWaivers(file)
		if err != nil {
			return nil, err
		}
		base.Waivers = append(base.Waivers, waivers...)
	}
	prerequisites, err := cluster.Objects(in.Prerequisites...)
	if err != nil {
		return nil, err
	}
	base = withObjects(base, prerequisites, in.Namespace)

	samples, err := readSamples(cluster, in.Objects)
	if err != nil {
		return nil, err
	}
	var cases []engine.Case
	for _, s := range samples {
		more, err := catalogue(base, cluster, in, s)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(cases, func(other engine.Case) bool { return other.Name == more[0].Name }) {
			return nil, fmt.Errorf(
				"%s: there is a sample of its kind already; give each a command and a --replay-dir of its own", s.file)
		}
		cases = append(cases, more...)
	}
	for _, file := range in.Scenarios {
		c, err := scenarioCase(base, cluster, file)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(cases, func(other engine.Case) bool { return other.Name == c.Name }) {
			return nil, fmt.Errorf("%s: there is a case named %q already; give the scenario another name", file, c.Name)
		}
		cases = append(cases, c)
	}
	return choose(cases, in, base.Search.Replay)
}

// withObjects adds objects that exist from the start, and the namespaces that are named.
func withObjects(s engine.Spec, objects []*unstructured.Unstructured, namespace string) engine.Spec {
	all := slices.Clone(s.Cluster.Objects)
	for _, obj := range objects {
		all = append(all, obj)
	}
	isNamespace := func(obj client.Object) bool {
		return obj.GetObjectKind().GroupVersionKind().Kind == "Namespace" && obj.GetName() == namespace
	}
	if namespace != "" && namespace != "default" && !slices.ContainsFunc(all, isNamespace) {
		all = append(all, &unstructured.Unstructured{
			Object: map[string]any{
				"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": namespace},
			},
		})
	}
	s.Cluster.Objects = all
	return s
}

func catalogue(base engine.Spec, cluster *scenariofile.Cluster, in Inputs, s sample) ([]engine.Case, error) {
	updates, err := scenariofile.ReadUpdates(s.object, cluster, in.Updates...)
	if err != nil {
		return nil, err
	}
	cases := engine.Catalogue(withObjects(base, s.needs, s.object.GetNamespace()), s.object, drafts(updates)...)
	for i := 0; i < len(cases) && len(in.Objects) > 1; i++ {
		cases[i].Name += sampleMark + s.object.GetKind()
	}
	return cases, nil
}

// sampleMark stands between the name of a case and the kind of its sample, if there are several samples.
const sampleMark = "@"

func baseName(name string) string {
	base, _, _ := strings.Cut(name, sampleMark)
	return base
}

// isLong reports whether a case is a whole search, which further processes can speed up.
func isLong(name string) bool {
	name = baseName(name)
	return name == "faults" || name == "derived" || !slices.Contains(CaseNames(), name)
}

// CaseNames returns the names of the catalogue's cases.
func CaseNames() (names []string) {
	for _, c := range engine.Catalogue(engine.Spec{}, nil) {
		names = append(names, c.Name)
	}
	return names
}

func scenarioCase(base engine.Spec, cluster *scenariofile.Cluster, path string) (engine.Case, error) {
	file, err := scenariofile.Read(path, cluster)
	s := withObjects(base, file.Objects, "")
	s.Steps, s.Waivers, s.Horizon = drafts(file.Steps), slices.Concat(s.Waivers,
		file.Waivers), max(s.Horizon, file.Horizon)
	s.Once = !file.Explore && s.Search.Replay == ""
	return engine.Case{Name: file.Name, Run: func(ctx context.Context, name string, caller engine.Caller) engine.Result {
		s.Name, s.Caller = name, caller
		return engine.Explore(ctx, s)
	}}, err
}

func drafts(steps []scenarios.Step) (all []story.Draft) {
	for _, step := range steps {
		all = append(all, story.Draft(step))
	}
	return all
}

// choose refuses a pattern that fits no case, which would otherwise pass in silence.
func choose(cases []engine.Case, in Inputs, replay string) ([]engine.Case, error) {
	var names []string
	for _, c := range cases {
		names = append(names, c.Name)
	}
	fits := func(pattern, name string) bool {
		ok, _ := path.Match(pattern, name) // a malformed pattern fits nothing
		base, _ := path.Match(pattern, baseName(name))
		return ok || base || pattern == name
	}
	for _, pattern := range slices.Concat(in.Only, in.Skip) {
		if !slices.ContainsFunc(names, func(name string) bool { return fits(pattern, name) }) {
			return nil, fmt.Errorf("no case is named %q; the cases are %s", pattern, strings.Join(names, ", "))
		}
	}
	for _, name := range names {
		if replay != "" && len(in.Only) == 0 && engine.FolderName(name) == filepath.Base(filepath.Dir(replay)) {
			in.Only = []string{name}
		}
	}
	cases = slices.DeleteFunc(cases, func(c engine.Case) bool {
		isFor := func(pattern string) bool { return fits(pattern, c.Name) }
		return len(in.Only) > 0 && !slices.ContainsFunc(in.Only, isFor) || slices.ContainsFunc(in.Skip, isFor)
	})
	switch {
	case len(cases) == 0:
		return nil, errors.New("every case is skipped")
	case replay != "" && len(cases) > 1:
		return nil, errors.New("a replay file is for one case: name it with --case")
	}
	return cases, nil
}
