package apiserver

import (
	"fmt"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// narrowWrites holds, for the subresources that change one part of an object,
// what stands in for the kind's own PrepareUpdate and ValidateUpdate.
var narrowWrites = map[string]struct {
	prepare  func(obj, old client.Object)
	validate func(obj, old client.Object) field.ErrorList
}{
	"finalize": {
		prepare: func(obj, old client.Object) { obj.(*corev1.Namespace).Status = old.(*corev1.Namespace).Status },
	},
	"approval":            {prepare: prepareApproval},
	"ephemeralcontainers": {podEdit(takeEphemeral), validateEphemeral},
	"resize":              {podEdit(takeResources), validateResize},
}

func prepareApproval(obj, old client.Object) {
	csr, before := obj.(*certificatesv1.CertificateSigningRequest), old.(*certificatesv1.CertificateSigningRequest)
	csr.Spec, csr.Status.Certificate = before.Spec, before.Status.Certificate
	for i := range csr.Status.Conditions {
		c := &csr.Status.Conditions[i]
		if c.LastUpdateTime.IsZero() {
			c.LastUpdateTime = now()
		}
		if c.LastTransitionTime.IsZero() {
			c.LastTransitionTime = now()
		}
	}
}

// podEdit returns a preparation that takes one part of a Pod's spec from the request and all else from the stored Pod.
func podEdit(take func(spec, wanted *corev1.PodSpec)) func(obj, old client.Object) {
	return func(obj, old client.Object) {
		pod, before := obj.(*corev1.Pod), old.(*corev1.Pod)
		next := before.DeepCopy()
		take(&next.Spec, &pod.Spec)
		if next.ManagedFields = pod.ManagedFields; !equality.Semantic.DeepEqual(next.Spec, before.Spec) {
			next.Generation++
		}
		*pod = *next
	}
}

func takeEphemeral(spec, wanted *corev1.PodSpec) {
	spec.EphemeralContainers = wanted.EphemeralContainers
}

func validateEphemeral(obj, old client.Object) (problems field.ErrorList) {
	containers, path := obj.(*corev1.Pod).Spec.EphemeralContainers, field.NewPath("spec", "ephemeralContainers")
	for _, existing := range old.(*corev1.Pod).Spec.EphemeralContainers {
		switch i := slices.IndexFunc(containers, func(c corev1.EphemeralContainer) bool {
			return c.Name == existing.Name
		}); {
		case i < 0:
			problems = append(problems, field.Forbidden(path,
				fmt.Sprintf("existing ephemeral containers %q may not be removed\n", existing.Name)))
		case !equality.Semantic.DeepEqual(containers[i], existing):
			problems = append(problems, field.Forbidden(path,
				fmt.Sprintf("existing ephemeral containers %q may not be changed\n", existing.Name)))
		}
	}
	return problems
}

func takeResources(spec, wanted *corev1.PodSpec) {
	take := func(containers, wanted []corev1.Container) {
		for _, w := range wanted {
			if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == w.Name }); i >= 0 {
				containers[i].Resources, containers[i].ResizePolicy = w.Resources, w.ResizePolicy
			}
		}
	}
	take(spec.Containers, wanted.Containers)
	take(spec.InitContainers, wanted.InitContainers)
}

func validateResize(obj, old client.Object) field.ErrorList {
	fresh, class := obj.(*corev1.Pod).DeepCopy(), old.(*corev1.Pod).Status.QOSClass
	if builtin(pods).Rules.PrepareCreate(fresh); fresh.Status.QOSClass != class {
		return field.ErrorList{
			field.Invalid(field.NewPath("spec"), class, "Pod QOS Class may not change as a result of resizing"),
		}
	}
	return nil
}
