package apiserver

import (
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// prepareSubresource keeps of obj only what a write to a subresource may change.
var prepareSubresource = map[string]func(obj, old client.Object){
	"finalize": func(obj, old client.Object) { obj.(*corev1.Namespace).Status = old.(*corev1.Namespace).Status },
	"approval": func(obj, old client.Object) {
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
	},
	"ephemeralcontainers": podEdit(func(spec, wanted *corev1.PodSpec) { spec.EphemeralContainers = wanted.EphemeralContainers }),
	"resize": podEdit(func(spec, wanted *corev1.PodSpec) {
		resize := func(containers, wanted []corev1.Container) {
			for _, w := range wanted {
				if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == w.Name }); i >= 0 {
					containers[i].Resources, containers[i].ResizePolicy = w.Resources, w.ResizePolicy
				}
			}
		}
		resize(spec.Containers, wanted.Containers)
		resize(spec.InitContainers, wanted.InitContainers)
	}),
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
