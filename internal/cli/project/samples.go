package project

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/seatrial-dev/seatrial/internal/inject"
	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
)

// Samples are the files of sample objects, one for each kind that has any.
type Samples struct {
	// Reconciled are those to judge the operator by. Others are of kinds that PROJECT lists with no controller.
	Reconciled, Others []string
	// Unused says why each of some files is no sample.
	Unused []string
}

// FindSamples looks for objects of the kinds that some files define.
func FindSamples(crdFiles []string) (Samples, error) {
	var s Samples
	crds, err := manifest.CRDs(crdFiles...)
	if err != nil {
		return s, err
	}
	candidates := map[string][]string{}
	for _, dir := range []string{"config/samples", "config/samples/*", "samples", "examples"} {
		files, _ := filepath.Glob(filepath.FromSlash(dir + "/*.y*ml")) // the patterns are well formed
		found, unused := byKind(files, crds)
		maps.Copy(found, candidates) // an earlier folder wins
		candidates, s.Unused = found, append(s.Unused, unused...)
	}
	if len(candidates) == 0 {
		found, _ := byKind(filesBelow(), crds) // most are not meant to be samples
		candidates = commonest(found)
	}
	passive := kindsWithoutController()
	for _, kind := range slices.Sorted(maps.Keys(candidates)) {
		best := slices.MinFunc(candidates[kind], func(a, b string) int {
			return cmp.Or(cmp.Compare(oddness(a, kind), oddness(b, kind)), cmp.Compare(len(a), len(b)))
		})
		if passive[kind] {
			s.Others = append(s.Others, best)
		} else {
			s.Reconciled = append(s.Reconciled, best)
		}
	}
	if len(s.Reconciled) == 0 {
		return s, errors.New(strings.Join(
			append([]string{"no file here holds an object of the operator's kinds; name one with --object"},
				s.Unused...), "\n"))
	}
	return s, nil
}

// byKind sorts out the files that hold one custom object, of a served kind. It also says why some cannot be read.
func byKind(
	files []string, crds []*apiextensionsv1.CustomResourceDefinition,
) (found map[string][]string, unreadable []string) {
	found = map[string][]string{}
	for _, file := range files {
		objects, err := manifest.Read(nil, file)
		if err != nil && !strings.HasPrefix(filepath.Base(file), "kustomization.") {
			unreadable = append(unreadable, err.Error())
		}
		custom := slices.DeleteFunc(objects, func(obj *unstructured.Unstructured) bool {
			return inject.IsBuiltinGroup(obj.GroupVersionKind().Group)
		})
		if len(custom) == 1 && serves(crds, custom[0]) {
			found[custom[0].GetKind()] = append(found[custom[0].GetKind()], file)
		}
	}
	return found, unreadable
}

// maxSampleSize spares the search for samples the reading of CRDs and the like.
const maxSampleSize = 32 << 10

// filesBelow returns the small YAML files in all folders that hold examples.
func filesBelow() (files []string) {
	inExamples := regexp.MustCompile(`(example|sample)s?/`)
	_ = filepath.WalkDir(".", func(file string, entry fs.DirEntry, err error) error { // it passes over what it cannot read
		switch {
		case err != nil || file == ".":
		case entry.IsDir() && (entry.Name()[0] == '.' || entry.Name() == "vendor" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case inExamples.MatchString(filepath.ToSlash(file)) &&
			slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(file)):
			if info, err := entry.Info(); err == nil && info.Size() <= maxSampleSize {
				files = append(files, file)
			}
		}
		return nil
	})
	return files
}

// commonest keeps the kind that has the most files. Examples of other kinds tend to need one of that kind beside them.
func commonest(files map[string][]string) map[string][]string {
	if len(files) == 0 {
		return nil
	}
	kind := slices.MaxFunc(slices.Sorted(maps.Keys(files)), func(a, b string) int {
		return len(files[a]) - len(files[b])
	})
	return map[string][]string{kind: files[kind]}
}

func serves(crds []*apiextensionsv1.CustomResourceDefinition, obj *unstructured.Unstructured) bool {
	kind := obj.GroupVersionKind()
	return slices.ContainsFunc(crds, func(crd *apiextensionsv1.CustomResourceDefinition) bool {
		return crd.Spec.Group == kind.Group && crd.Spec.Names.Kind == kind.Kind &&
			slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
				return v.Served && v.Name == kind.Version
			})
	})
}

// plainName fits the names that authors give to their plainest example.
var plainName = regexp.MustCompile(`sample|simple|basic|minimal|hello|quickstart|example$`)

// oddness is 0 for a file that is named as Kubebuilder names a kind's sample, and 1 for one that is called plain.
func oddness(file, kind string) int {
	switch name := strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)); {
	case strings.HasSuffix(name, "_"+strings.ToLower(kind)):
		return 0
	case plainName.MatchString(name):
		return 1
	}
	return 2
}

// kindsWithoutController reads Kubebuilder's PROJECT file. If it gives no kind a controller, it is out of date.
func kindsWithoutController() map[string]bool {
	var project struct {
		Resources []struct {
			Kind        string
			Controller  bool
			Controllers []struct{}
		}
	}
	data, _ := manifest.ReadFile(nil, "PROJECT")
	_ = yaml.Unmarshal(data, &project) // without it, every kind counts
	passive, active := map[string]bool{}, map[string]bool{}
	for _, r := range project.Resources {
		if passive[r.Kind] = true; r.Controller || len(r.Controllers) > 0 {
			active[r.Kind] = true
		}
	}
	maps.DeleteFunc(passive, func(kind string, _ bool) bool { return active[kind] || len(active) == 0 })
	return passive
}

// Remarks says in sentences what was found.
func (s Samples) Remarks() (remarks []string) {
	for _, file := range s.Reconciled {
		remarks = append(remarks, "Found a sample: "+file)
	}
	for _, file := range s.Others {
		remarks = append(remarks, "The kind in "+file+" has no controller, so that object exists from the start.")
	}
	for _, why := range s.Unused {
		remarks = append(remarks, "Passed over "+why)
	}
	return remarks
}
