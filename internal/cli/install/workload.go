package install

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// A workload is the Deployment or StatefulSet that runs the operator.
type workload struct {
	object
	pod corev1.PodTemplateSpec
}

func (w *workload) account() string { return cmp.Or(w.pod.Spec.ServiceAccountName, "default") }

// likelihood is the higher, the more the workload looks like an operator's.
func (w *workload) likelihood() (score int) {
	for _, sign := range []bool{
		w.pod.Spec.ServiceAccountName != "",
		w.pod.Labels["control-plane"] != "",
		slices.ContainsFunc(w.pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == "manager" }),
		strings.HasSuffix(w.GetName(), "manager") || strings.HasSuffix(w.GetName(), "operator") ||
			strings.HasSuffix(w.GetName(), "controller"),
	} {
		if sign {
			score++
		}
	}
	return score
}

// ownWorkload picks the operator's workload, if there is one. The others are not run.
func (s *shipment) ownWorkload(all []object) (*workload, error) {
	var candidates []*workload
	var names []string
	for _, obj := range all {
		if obj.GetKind() != "Deployment" && obj.GetKind() != "StatefulSet" {
			continue
		}
		w := &workload{object: obj}
		template, _, err := unstructured.NestedMap(obj.Object, "spec", "template")
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(template, &w.pod)
		}
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", obj.GetKind(), obj.GetName(), err)
		}
		if names = append(names, obj.GetName()); len(w.pod.Spec.Containers) > 0 &&
			cmp.Or(s.Deployment, obj.GetName()) == obj.GetName() {
			candidates = append(candidates, w)
		}
	}
	slices.SortStableFunc(candidates, func(a, b *workload) int { return b.likelihood() - a.likelihood() })
	var own *workload
	switch {
	case len(candidates) == 0 && s.Deployment != "":
		return nil, fmt.Errorf("no Deployment is named %q; there are %q", s.Deployment, names)
	case len(candidates) > 1 && candidates[0].likelihood() == candidates[1].likelihood():
		return nil, fmt.Errorf("any of the Deployments %q could be the operator's; name it with --deployment", names)
	case len(candidates) > 0:
		own = candidates[0]
	}
	for _, obj := range all {
		if own == nil || obj != own.object {
			s.passOver("workloads other than the operator", obj.GetKind()+" "+obj.GetName())
		}
	}
	return own, nil
}

// main returns the container that runs the operator.
func (w *workload) main() corev1.Container {
	containers := w.pod.Spec.Containers
	for _, name := range []string{w.pod.Annotations["kubectl.kubernetes.io/default-container"], "manager"} {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
			return containers[i]
		}
	}
	return containers[max(slices.IndexFunc(containers, func(c corev1.Container) bool {
		return !strings.HasSuffix(c.Name, "proxy")
	}), 0)]
}
