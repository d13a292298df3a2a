package controllers

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A need is a Secret, ConfigMap or ServiceAccount that a Pod refers to.
type need struct {
	kind     schema.GroupVersionKind
	name     string
	optional *bool
	items    []corev1.KeyToPath // the keys that it must have
}

// volumeNeeds returns what must exist before the volumes of a Pod can be mounted.
func volumeNeeds(spec *corev1.PodSpec) (needs []need) {
	// Every namespace of a real cluster has the default account.
	if name := spec.ServiceAccountName; name != "" && name != "default" {
		needs = append(needs, need{kind: accountKind, name: name})
	}
	for _, v := range spec.Volumes {
		if from := v.Secret; from != nil {
			needs = append(needs, need{secretKind, from.SecretName, from.Optional, from.Items})
		}
		if from := v.ConfigMap; from != nil {
			needs = append(needs, need{configMapKind, from.Name, from.Optional, from.Items})
		}
		for _, source := range ptr.Deref(v.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if from := source.Secret; from != nil {
				needs = append(needs, need{secretKind, from.Name, from.Optional, from.Items})
			}
			if from := source.ConfigMap; from != nil {
				needs = append(needs, need{configMapKind, from.Name, from.Optional, from.Items})
			}
		}
	}
	return needs
}

// environmentNeeds returns what must exist before a container can be created.
func environmentNeeds(c *corev1.Container) (needs []need) {
	for _, source := range c.EnvFrom {
		if from := source.SecretRef; from != nil {
			needs = append(needs, need{kind: secretKind, name: from.Name, optional: from.Optional})
		}
		if from := source.ConfigMapRef; from != nil {
			needs = append(needs, need{kind: configMapKind, name: from.Name, optional: from.Optional})
		}
	}
	for _, variable := range c.Env {
		source := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
		if from := source.SecretKeyRef; from != nil {
			needs = append(needs, need{secretKind, from.Name, from.Optional, []corev1.KeyToPath{{Key: from.Key}}})
		}
		if from := source.ConfigMapKeyRef; from != nil {
			needs = append(needs, need{configMapKind, from.Name, from.Optional, []corev1.KeyToPath{{Key: from.Key}}})
		}
	}
	return needs
}

// unmet describes the first of the needs that is not met, in the kubelet's words. The caller holds s.mu.
func (s *Set) unmet(namespace string, needs []need) string {
	for _, n := range needs {
		// Every namespace of a real cluster has this ConfigMap.
		if ptr.Deref(n.optional, false) || n.kind == configMapKind && n.name == "kube-root-ca.crt" {
			continue
		}
		obj, exists := s.indexed[kindInNamespace{n.kind, namespace}][n.name]
		if !exists {
			return fmt.Sprintf("%s %q not found", strings.ToLower(n.kind.Kind), n.name)
		}
		for _, item := range n.items {
			if !hasKey(obj, item.Key) {
				return fmt.Sprintf("couldn't find key %s in %s %s/%s", item.Key, n.kind.Kind, namespace, n.name)
			}
		}
	}
	return ""
}

func hasKey(obj client.Object, key string) bool {
	switch obj := obj.(type) {
	case *corev1.Secret:
		_, ok := obj.Data[key]
		return ok || obj.Type == corev1.SecretTypeServiceAccountToken // which a real cluster fills in
	case *corev1.ConfigMap:
		_, text := obj.Data[key]
		_, binary := obj.BinaryData[key]
		return text || binary
	}
	return true
}

// A blockage is why a Pod cannot start.
type blockage struct {
	container string // whose environment lacks something; empty if it is a volume that does
	message   string
}

// starting reports whether obj is a Pod that has a Node, and has not yet run.
func starting(obj client.Object) bool {
	pod, ok := obj.(*corev1.Pod)
	return ok && pod.Status.Phase == corev1.PodPending && pod.Spec.NodeName != ""
}

// blockageOf tells what a Pod lacks. One that has started lacks nothing. The caller holds s.mu.
func (s *Set) blockageOf(pod *corev1.Pod) (blockage, bool) {
	if !starting(pod) {
		return blockage{}, false
	}
	if message := s.unmet(pod.Namespace, volumeNeeds(&pod.Spec)); message != "" {
		return blockage{message: message}, true
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			if message := s.unmet(pod.Namespace, environmentNeeds(&containers[i])); message != "" {
				return blockage{containers[i].Name, message}, true
			}
		}
	}
	return blockage{}, false
}

// stateOf returns why a container of a blocked Pod waits. A real kubelet tells of a
// missing volume in an Event. The stand-ins record none, so here the message tells.
func (b blockage) stateOf(pod *corev1.Pod, container string) *corev1.ContainerStateWaiting {
	switch {
	case container == b.container:
		return &corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: b.message}
	case len(pod.Spec.InitContainers) > 0:
		return &corev1.ContainerStateWaiting{Reason: "PodInitializing", Message: b.message}
	}
	return &corev1.ContainerStateWaiting{Reason: "ContainerCreating", Message: b.message}
}

// shownBy reports whether the status of a Pod already tells of the blockage.
func (b blockage) shownBy(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.State.Waiting != nil && *c.State.Waiting == *b.stateOf(pod, c.Name)
	})
}
