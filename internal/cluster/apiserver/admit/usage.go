package admit

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/kinds"
)

// usage returns what an object takes of everything that a ResourceQuota can limit.
func usage(kind schema.GroupResource, obj client.Object) corev1.ResourceList {
	used := corev1.ResourceList{}
	count := func(name string, n int) {
		used[corev1.ResourceName(name)] = *resource.NewQuantity(int64(n), resource.DecimalSI)
	}
	switch obj := obj.(type) {
	case *corev1.ConfigMap, *corev1.Secret, *corev1.ReplicationController, *corev1.ResourceQuota:
		count(kind.Resource, 1)
	case *corev1.Pod:
		if obj.Status.Phase != corev1.PodSucceeded && obj.Status.Phase != corev1.PodFailed {
			used = computeUsage(
				podTotal(&obj.Spec, func(r *corev1.ResourceRequirements) corev1.ResourceList { return r.Requests }),
				podTotal(&obj.Spec, func(r *corev1.ResourceRequirements) corev1.ResourceList { return r.Limits }))
			count(kind.Resource, 1)
		}
	case *corev1.Service:
		count(kind.Resource, 1)
		count("services.nodeports",
			len(slices.DeleteFunc(slices.Clone(obj.Spec.Ports), func(p corev1.ServicePort) bool {
				return p.NodePort == 0
			})))
		if obj.Spec.Type == corev1.ServiceTypeLoadBalancer {
			count("services.loadbalancers", 1)
		}
	case *corev1.PersistentVolumeClaim:
		class := kinds.StorageClassOf(obj)
		for _, prefix := range []string{"", class + ".storageclass.storage.k8s.io/"} {
			count(prefix+kind.Resource, 1)
			used[corev1.ResourceName(prefix)+
				corev1.ResourceRequestsStorage] = obj.Spec.Resources.Requests[corev1.ResourceStorage]
		}
	}
	count("count/"+kind.String(), 1)
	return used
}

// computeUsage gives requests and limits the names that they have in a quota.
func computeUsage(requests, limits corev1.ResourceList) corev1.ResourceList {
	used := corev1.ResourceList{}
	for name, amount := range requests {
		if used["requests."+name] = amount; !strings.Contains(string(name), "/") {
			used[name] = amount
		}
	}
	for name, amount := range limits {
		if !strings.Contains(string(name), "/") {
			used["limits."+name] = amount
		}
	}
	return used
}

// podTotal returns the most that a Pod's containers ask for at any one time.
func podTotal(spec *corev1.PodSpec, of func(*corev1.ResourceRequirements) corev1.ResourceList) corev1.ResourceList {
	var running, starting corev1.ResourceList
	for _, container := range spec.InitContainers {
		together := quota.Add(running, of(&container.Resources))
		if starting = quota.Max(starting,
			together); ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			running = together
		}
	}
	for _, container := range spec.Containers {
		running = quota.Add(running, of(&container.Resources))
	}
	total := quota.Max(running, starting)
	if spec.Resources != nil {
		maps.Copy(total, of(spec.Resources))
	}
	return quota.Add(total, spec.Overhead)
}
