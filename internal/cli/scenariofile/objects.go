package scenariofile

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// objects reads paths of manifests, and objects that are written out.
func (s *stepReader) objects(list *[]*unstructured.Unstructured) reader {
	return each(func(it item) error {
		if path, ok := it.value.(string); ok {
			if path = filepath.FromSlash(path); !filepath.IsAbs(path) {
				path = filepath.Join(s.dir, path)
			}
			objects, err := s.Objects(path)
			*list = append(*list, objects...)
			return err
		}
		objects, err := manifest.Objects(it.value)
		if err != nil {
			return fmt.Errorf("want a file's path or an object: %w", err)
		}
		*list = append(*list, objects...)
		return s.admit(objects)
	})
}

// reference reads the name of an object: Kind/name, Kind/namespace/name, or a map.
// With named false, a kind alone will do.
func (s *stepReader) reference(field **unstructured.Unstructured, named bool) reader {
	return func(it item) error {
		var kind, apiVersion, namespace, name string
		var labels map[string]string
		var owner *unstructured.Unstructured
		if short, ok := it.value.(string); !ok {
			if err := it.read(keys{
				"kind": text(&kind), "apiVersion": text(&apiVersion), "namespace": text(&namespace), "name": text(&name),
				"labels": labelSet(&labels), "childOf": s.reference(&owner, true),
			}, "kind"); err != nil {
				return err
			}
		} else if parts := strings.Split(strings.TrimSpace(short), "/"); len(parts) == 3 {
			kind, namespace, name = parts[0], parts[1], parts[2]
		} else {
			kind, name = parts[0], strings.Join(parts[1:], "/")
		}
		switch {
		case name != "" && (owner != nil || labels != nil):
			return errors.New("labels and childOf are for an object whose name is not given")
		case named && name == "" && owner == nil:
			return errors.New("want Kind/name, Kind/namespace/name, or a map with a kind and either name or childOf")
		case !named && owner != nil:
			return errors.New("childOf cannot be used here")
		}
		gvk, err := s.kind(kind, apiVersion)
		if err != nil {
			return err
		}
		obj := new(unstructured.Unstructured)
		obj.SetGroupVersionKind(gvk)
		obj.SetNamespace(namespace)
		obj.SetName(name)
		obj.SetLabels(labels)
		if owner != nil {
			obj = scenarios.Child(owner, obj)
		}
		*field = obj
		if err := s.place(obj); err != nil || named {
			return err
		}
		obj.SetNamespace(namespace) // a selection that names no namespace means all
		return nil
	}
}
