package columns

import (
	"cmp"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A layout is the columns of a built-in kind that stand between Name and Age.
type layout struct {
	headings string // separated by commas
	cells    func(client.Object) []any
}

func of[T client.Object](headings string, cells func(T) []any) layout {
	return layout{headings, func(obj client.Object) []any { return cells(obj.(T)) }}
}

func ratio(have int32, want *int32) string { return fmt.Sprintf("%d/%d", have, ptr.Deref(want, 1)) }

func orNone(items ...string) string { return cmp.Or(strings.Join(items, ","), "<none>") }

var layouts = map[string]layout{
	"v1 ConfigMap":      of("Data", func(c *corev1.ConfigMap) []any { return []any{len(c.Data) + len(c.BinaryData)} }),
	"v1 Secret":         of("Type,Data", func(s *corev1.Secret) []any { return []any{s.Type, len(s.Data)} }),
	"v1 Namespace":      of("Status", func(n *corev1.Namespace) []any { return []any{n.Status.Phase} }),
	"v1 ServiceAccount": of("Secrets", func(a *corev1.ServiceAccount) []any { return []any{len(a.Secrets)} }),
	"v1 Pod":            of("Ready,Status,Restarts", pod),
	"v1 Service":        of("Type,Cluster-IP,External-IP,Port(s)", service),
	"v1 Event": of("Type,Reason,Object,Message", func(e *corev1.Event) []any {
		return []any{e.Type, e.Reason, strings.ToLower(e.InvolvedObject.Kind) + "/" + e.InvolvedObject.Name, strings.TrimSpace(e.Message)}
	}),
	"v1 PersistentVolumeClaim": of("Status,Volume,StorageClass", func(c *corev1.PersistentVolumeClaim) []any {
		return []any{c.Status.Phase, c.Spec.VolumeName, ptr.Deref(c.Spec.StorageClassName, "")}
	}),
	"apps/v1 Deployment": of("Ready,Up-to-date,Available", func(d *appsv1.Deployment) []any {
		return []any{ratio(d.Status.ReadyReplicas, d.Spec.Replicas), d.Status.UpdatedReplicas, d.Status.AvailableReplicas}
	}),
	"apps/v1 ReplicaSet": of("Desired,Current,Ready", func(r *appsv1.ReplicaSet) []any {
		return []any{ptr.Deref(r.Spec.Replicas, 1), r.Status.Replicas, r.Status.ReadyReplicas}
	}),
	"apps/v1 StatefulSet": of("Ready", func(s *appsv1.StatefulSet) []any { return []any{ratio(s.Status.ReadyReplicas, s.Spec.Replicas)} }),
	"apps/v1 DaemonSet": of("Desired,Current,Ready,Up-to-date,Available", func(d *appsv1.DaemonSet) []any {
		s := d.Status
		return []any{s.DesiredNumberScheduled, s.CurrentNumberScheduled, s.NumberReady, s.UpdatedNumberScheduled, s.NumberAvailable}
	}),
	"batch/v1 Job": of("Status,Completions", func(j *batchv1.Job) []any {
		status := "Running"
		for _, c := range j.Status.Conditions {
			if c.Status == corev1.ConditionTrue {
				status = string(c.Type)
			}
		}
		return []any{status, ratio(j.Status.Succeeded, j.Spec.Completions)}
	}),
	"batch/v1 CronJob": of("Schedule,Suspend,Active", func(c *batchv1.CronJob) []any {
		return []any{c.Spec.Schedule, ptr.Deref(c.Spec.Suspend, false), len(c.Status.Active)}
	}),
	"coordination.k8s.io/v1 Lease": of("Holder", func(l *coordinationv1.Lease) []any { return []any{ptr.Deref(l.Spec.HolderIdentity, "")} }),
}

func pod(p *corev1.Pod) []any {
	status := cmp.Or(p.Status.Reason, string(p.Status.Phase))
	var ready, restarts int32
	for _, c := range p.Status.ContainerStatuses {
		switch restarts += c.RestartCount; {
		case c.State.Waiting != nil:
			status = cmp.Or(c.State.Waiting.Reason, status)
		case c.State.Terminated != nil:
			status = cmp.Or(c.State.Terminated.Reason, status)
		case c.Ready:
			ready++
		}
	}
	if p.DeletionTimestamp != nil {
		status = "Terminating"
	}
	return []any{fmt.Sprintf("%d/%d", ready, len(p.Spec.Containers)), status, fmt.Sprint(restarts)}
}

func service(s *corev1.Service) []any {
	var external, ports []string
	for _, ingress := range s.Status.LoadBalancer.Ingress {
		external = append(external, cmp.Or(ingress.IP, ingress.Hostname))
	}
	if external = append(external, s.Spec.ExternalIPs...); len(external) == 0 && s.Spec.Type == corev1.ServiceTypeLoadBalancer {
		external = []string{"<pending>"}
	}
	for _, p := range s.Spec.Ports {
		port := fmt.Sprint(p.Port)
		if p.NodePort != 0 {
			port += fmt.Sprint(":", p.NodePort)
		}
		ports = append(ports, port+"/"+string(p.Protocol))
	}
	return []any{s.Spec.Type, orNone(s.Spec.ClusterIP), cmp.Or(s.Spec.ExternalName, orNone(external...)), orNone(ports...)}
}
