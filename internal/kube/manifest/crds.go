package manifest

import (
	"fmt"
	"os"
	"reflect"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

const crdKind = "CustomResourceDefinition"

// parsedCRDs holds the CRDs of every file read so far, by the file's content.
var parsedCRDs = struct {
	sync.Mutex
	byContent map[string][]*apiextensionsv1.CustomResourceDefinition
}{byContent: map[string][]*apiextensionsv1.CustomResourceDefinition{}}

// CRDs returns the CustomResourceDefinitions in the given files and folders,
// and passes over other documents. The same file content gives the same
// pointers for the life of the process, so callers must not modify them. A
// path that is missing or holds no CRD is an error, as are two different
// definitions of one name.
func CRDs(paths ...string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	type origin struct {
		file string
		crd  *apiextensionsv1.CustomResourceDefinition
	}
	var all []*apiextensionsv1.CustomResourceDefinition
	seen := map[string]origin{}
	for _, p := range paths {
		found := false
		err := eachFile(nil, p, func(file string) error {
			crds, err := crdsOf(file)
			for _, crd := range crds {
				found = true
				if first, ok := seen[crd.Name]; !ok {
					seen[crd.Name] = origin{file, crd}
					all = append(all, crd)
				} else if !reflect.DeepEqual(first.crd.Spec, crd.Spec) {
					return fmt.Errorf("%s: CRD %q is defined differently in %s", file, crd.Name, first.file)
				}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		if !found {
			return nil, nothingIn(nil, p, crdKind)
		}
	}
	return all, nil
}

// settled is well before the process started, on the real clock. Any write since
// then gives a file a later time, however coarse its file system's times are.
var settled = time.Now().Add(-2 * time.Second)

// settledFiles holds a settledFile by name, since reading a large CRD again costs more than a whole run.
var settledFiles sync.Map

type settledFile struct {
	info os.FileInfo
	crds []*apiextensionsv1.CustomResourceDefinition
}

func crdsOf(file string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	info, err := os.Stat(file)
	if err != nil {
		return nil, err
	}
	if value, ok := settledFiles.Load(file); ok {
		if known := value.(settledFile); os.SameFile(known.info, info) &&
			known.info.Size() == info.Size() && known.info.ModTime().Equal(info.ModTime()) {
			return known.crds, nil
		}
	}
	data, err := ReadFile(nil, file)
	if err != nil {
		return nil, err
	}
	crds, err := crdsIn(file, data)
	if err == nil && info.ModTime().Before(settled) {
		settledFiles.Store(file, settledFile{info, crds})
	}
	return crds, err
}

func crdsIn(file string, data []byte) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	parsedCRDs.Lock()
	defer parsedCRDs.Unlock()
	crds, ok := parsedCRDs.byContent[string(data)]
	if ok {
		return crds, nil
	}
	crds, err := ParseCRDs(file, data)
	if err == nil {
		parsedCRDs.byContent[string(data)] = crds
	}
	return crds, err
}

// ParseCRDs returns the CustomResourceDefinitions in the content of one file.
func ParseCRDs(name string, data []byte) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	var crds []*apiextensionsv1.CustomResourceDefinition
	err := Documents(name, data, func(doc any) error {
		fields, _ := doc.(map[string]any)
		if fields["kind"] == nil && fields["apiVersion"] != apiextensionsv1.SchemeGroupVersion.String() {
			return nil // a patch or a tool's settings
		}
		return eachObject(doc, func(obj *unstructured.Unstructured) error {
			if obj.GetKind() != crdKind && obj.GroupVersionKind().Group == apiextensionsv1.GroupName {
				return fmt.Errorf("%s has the kind %q, and the only kind of %s is %s",
					obj.GetName(), obj.GetKind(), apiextensionsv1.GroupName, crdKind)
			} else if obj.GetKind() != crdKind {
				return nil
			}
			crd, err := toCRD(obj)
			crds = append(crds, crd)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return crds, nil
}

// toCRD tolerates unknown fields, as the API server does: published CRDs often
// carry schema keywords that it drops.
func toCRD(obj *unstructured.Unstructured) (*apiextensionsv1.CustomResourceDefinition, error) {
	if want := apiextensionsv1.SchemeGroupVersion.String(); obj.GetAPIVersion() != want {
		return nil, fmt.Errorf("CRD %q has apiVersion %q; only %s is served", obj.GetName(), obj.GetAPIVersion(), want)
	}
	crd := new(apiextensionsv1.CustomResourceDefinition)
	data, err := utiljson.Marshal(obj.Object)
	if err == nil {
		err = utiljson.Unmarshal(data, crd)
	}
	if err != nil {
		return nil, fmt.Errorf("CRD %q: %w", obj.GetName(), err)
	}
	return crd, nil
}
