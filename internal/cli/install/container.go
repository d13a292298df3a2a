package install

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	corev1 "k8s.io/api/core/v1"

	"github.com/seatrial-dev/seatrial/internal/cli/mounts"
	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
)

// A Container is what the operator's process would be given in a cluster.
type Container struct {
	Namespace string
	// Args lack the program's name, and Env holds settings of the form NAME=value. The paths in both are the container's.
	Args, Env []string
	Mounts    mounts.Table
}

func (s *shipment) container(own *workload) (Container, error) {
	spec, c := own.main(), Container{Namespace: own.GetNamespace()}
	values, err := s.environment(own, spec)
	if err != nil {
		return c, err
	}
	names := slices.Sorted(maps.Keys(values))
	for _, name := range names {
		c.Env = append(c.Env, name+"="+values[name])
	}
	args := spec.Args
	if len(spec.Command) > 0 && slices.Contains([]string{"sh", "bash"}, path.Base(spec.Command[0])) {
		args = nil
		s.remark("The container runs a shell script, which is not followed. Give the operator's arguments after --.")
	} else if len(spec.Command) > 0 {
		args = slices.Concat(spec.Command[1:], args)
	}
	var shown []string // a variable may hold a Secret's value
	for _, arg := range args {
		c.Args, shown = append(c.Args, expand(arg, values)), append(shown, expand(arg, nil))
	}
	if c.Mounts, err = s.mount(own, spec); err != nil {
		return c, err
	}
	s.remark("The operator is the container %s of %s %s/%s.", spec.Name, own.GetKind(), c.Namespace, own.GetName())
	for _, part := range [][2]string{
		{"arguments", shellescape.QuoteCommand(shown)}, {"variables", strings.Join(names, ", ")},
	} {
		if part[1] != "" {
			s.remark("Its %s: %s", part[0], part[1])
		}
	}
	return c, nil
}

var (
	// reference is how Kubernetes refers to a variable, or escapes a dollar.
	reference = regexp.MustCompile(`\$\$|\$\([^)]+\)`)
	// defaulted is how installers such as clusterctl and envsubst give a default.
	defaulted = regexp.MustCompile(`\$\{\w+:?[=-]([^}]*)\}`)
)

func expand(text string, values map[string]string) string {
	return reference.ReplaceAllStringFunc(defaulted.ReplaceAllString(text, "$1"), func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, known := values[match[2:len(match)-1]]; known {
			return value
		}
		return match
	})
}

func (s *shipment) environment(own *workload, spec corev1.Container) (map[string]string, error) {
	values := map[string]string{}
	for _, from := range spec.EnvFrom {
		var source contentSource
		if from.ConfigMapRef != nil {
			source = contentSource{"ConfigMap", from.ConfigMapRef.Name}
		} else if from.SecretRef != nil {
			source = contentSource{"Secret", from.SecretRef.Name}
		}
		data, err := s.content(own, source)
		if err != nil {
			return nil, err
		} else if data == nil {
			s.passOver("variables whose source is not among the manifests", "those of "+source.kind+" "+source.name)
		}
		for key, value := range data {
			values[from.Prefix+key] = string(value)
		}
	}
	for _, v := range spec.Env {
		var source contentSource
		var key string
		switch from := v.ValueFrom; {
		case from == nil:
			values[v.Name] = expand(v.Value, values)
			continue
		case from.FieldRef != nil:
			values[v.Name] = own.field(from.FieldRef.FieldPath)
			continue
		case from.ConfigMapKeyRef != nil:
			source, key = contentSource{"ConfigMap", from.ConfigMapKeyRef.Name}, from.ConfigMapKeyRef.Key
		case from.SecretKeyRef != nil:
			source, key = contentSource{"Secret", from.SecretKeyRef.Name}, from.SecretKeyRef.Key
		}
		data, err := s.content(own, source)
		if err != nil {
			return nil, err
		}
		if value, found := data[key]; found {
			values[v.Name] = string(value)
		} else {
			s.passOver("variables whose source is not among the manifests", v.Name)
		}
	}
	return values, nil
}

// field gives what the downward API would for the operator's Pod.
func (w *workload) field(path string) string {
	if rest, ok := strings.CutSuffix(path, "']"); ok {
		set, key, _ := strings.Cut(rest, "['")
		return map[string]map[string]string{
			"metadata.labels": w.pod.Labels, "metadata.annotations": w.pod.Annotations,
		}[set][key]
	}
	return cmp.Or(map[string]string{
		"metadata.namespace": w.GetNamespace(), "metadata.name": w.GetName() + "-0",
		"metadata.uid":            "00000000-0000-0000-0000-000000000000",
		"spec.serviceAccountName": w.account(), "spec.nodeName": "node",
	}[path], "127.0.0.1") // all other fields are addresses
}

// A contentSource names a ConfigMap or a Secret in the operator's namespace.
type contentSource struct{ kind, name string }

// content returns the entries of a source, or nil if it is not shipped.
func (s *shipment) content(own *workload, source contentSource) (map[string][]byte, error) {
	obj := s.named(source.kind, own.GetNamespace(), source.name)
	if obj == nil {
		return nil, nil
	}
	var configMap corev1.ConfigMap
	var secret corev1.Secret
	if source.kind == "Secret" {
		if manifest.Into(obj, &secret) != nil { // the error could quote a value
			return nil, fmt.Errorf("the Secret %s is malformed", source.name)
		}
	} else if err := manifest.Into(obj, &configMap); err != nil {
		return nil, err
	}
	data := map[string][]byte{}
	maps.Copy(data, configMap.BinaryData)
	maps.Copy(data, secret.Data)
	for _, texts := range []map[string]string{configMap.Data, secret.StringData} {
		for key, text := range texts {
			data[key] = []byte(text)
		}
	}
	return data, nil
}
