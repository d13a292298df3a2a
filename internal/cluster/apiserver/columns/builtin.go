package columns

import (
	"cmp"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A layout is the columns of a built-in kind that follow its name.
type layout struct {
	// headings are separated by commas. Those from | on are for -o wide. # marks an integer, and ? a boolean.
	headings string
	// cells returns one value for each heading but Age.
	cells func(client.Object) []any
}

func of[T client.Object](headings string, cells func(T) []any) layout {
	return layout{headings, func(obj client.Object) []any { return cells(obj.(T)) }}
}

func ratio(have int32, want *int32) string { return fmt.Sprintf("%d/%d", have, ptr.Deref(want, 1)) }

func orNone(items ...string) string { return cmp.Or(strings.Join(items, ","), "<none>") }

const workloadColumns = ",Age,|Containers,Images,Selector"

// workload appends the cells of workloadColumns.
func workload(template *corev1.PodTemplateSpec, selector *metav1.LabelSelector, cells ...any) []any {
	var names, images []string
	for _, c := range template.Spec.Containers {
		names, images = append(names, c.Name), append(images, c.Image)
	}
	return append(cells, strings.Join(names, ","), strings.Join(images, ","), metav1.FormatLabelSelector(selector))
}

var layouts = map[string]layout{
	"v1 ConfigMap": of("Data,Age", func(c *corev1.ConfigMap) []any {
		return []any{len(c.Data) + len(c.BinaryData)}
	}),
	"v1 Secret":         of("Type,Data,Age", func(s *corev1.Secret) []any { return []any{s.Type, len(s.Data)} }),
	"v1 Namespace":      of("Status,Age", func(n *corev1.Namespace) []any { return []any{n.Status.Phase} }),
	"v1 ServiceAccount": of("Secrets,Age", func(a *corev1.ServiceAccount) []any { return []any{len(a.Secrets)} }),
	"v1 Pod":            of("Ready,Status,Restarts,Age,|IP,Node,Nominated Node,Readiness Gates", pod),
	"v1 Service":        of("Type,Cluster-IP,External-IP,Port(s),Age,|Selector", service),
	"v1 Event": of("Type,Reason,Object,Message,Age", func(e *corev1.Event) []any {
		return []any{
			e.Type, e.Reason, strings.ToLower(e.InvolvedObject.Kind) + "/" + e.InvolvedObject.Name,
			strings.TrimSpace(e.Message),
		}
	}),
	"v1 Node": of(
		"Status,Roles,Age,Version,|Internal-IP,External-IP,OS-Image,Kernel-Version,Container-Runtime", node),
	"v1 ResourceQuota": of("Request,Limit,Age", quota),
	"v1 PersistentVolume": of(
		"Capacity,Access Modes,Reclaim Policy,Status,Claim,StorageClass,VolumeAttributesClass,Reason,Age,|VolumeMode",
		volume),
	"v1 PersistentVolumeClaim": of(
		"Status,Volume,Capacity,Access Modes,StorageClass,VolumeAttributesClass,Age,|VolumeMode", claim),
	"storage.k8s.io/v1 StorageClass": of("Provisioner,ReclaimPolicy,VolumeBindingMode,AllowVolumeExpansion,Age",
		class),
	"networking.k8s.io/v1 Ingress":           of("Class,Hosts,Address,Ports,Age", ingress),
	"policy/v1 PodDisruptionBudget":          of("Min Available,Max Unavailable,#Allowed Disruptions,Age", budget),
	"autoscaling/v2 HorizontalPodAutoscaler": of(autoscalerColumns, autoscaler),
	"autoscaling/v1 HorizontalPodAutoscaler": of(autoscalerColumns, oldAutoscaler),
	"apps/v1 Deployment": of("Ready,Up-to-date,Available"+workloadColumns, func(d *appsv1.Deployment) []any {
		return workload(&d.Spec.Template, d.Spec.Selector, ratio(d.Status.ReadyReplicas, d.Spec.Replicas),
			d.Status.UpdatedReplicas, d.Status.AvailableReplicas)
	}),
	"apps/v1 ReplicaSet": of("#Desired,#Current,#Ready"+workloadColumns, func(r *appsv1.ReplicaSet) []any {
		return workload(&r.Spec.Template, r.Spec.Selector, ptr.Deref(r.Spec.Replicas, 1),
			r.Status.Replicas, r.Status.ReadyReplicas)
	}),
	"apps/v1 StatefulSet": of("Ready,Age,|Containers,Images", func(s *appsv1.StatefulSet) []any {
		return workload(&s.Spec.Template, nil, ratio(s.Status.ReadyReplicas, s.Spec.Replicas))[:3]
	}),
	"apps/v1 DaemonSet": of("#Desired,#Current,#Ready,#Up-to-date,#Available,Node Selector"+workloadColumns,
		func(d *appsv1.DaemonSet) []any {
			s, nodes := d.Status, labels.FormatLabels(d.Spec.Template.Spec.NodeSelector)
			return workload(&d.Spec.Template, d.Spec.Selector, s.DesiredNumberScheduled,
				s.CurrentNumberScheduled, s.NumberReady, s.UpdatedNumberScheduled, s.NumberAvailable, nodes)
		}),
	"batch/v1 Job": of("Status,Completions"+workloadColumns, func(j *batchv1.Job) []any {
		status := "Running"
		for _, c := range j.Status.Conditions {
			if c.Status == corev1.ConditionTrue {
				status = string(c.Type)
			}
		}
		return workload(&j.Spec.Template, j.Spec.Selector, status, ratio(j.Status.Succeeded, j.Spec.Completions))
	}),
	"batch/v1 CronJob": of("Schedule,Timezone,?Suspend,#Active,Last Schedule"+workloadColumns,
		func(c *batchv1.CronJob) []any {
			job, suspended, last := &c.Spec.JobTemplate.Spec, "False", "<none>"
			if ptr.Deref(c.Spec.Suspend, false) {
				suspended = "True"
			}
			if at := c.Status.LastScheduleTime; at != nil {
				last = table.ConvertToHumanReadableDateType(*at)
			}
			return workload(&job.Template, job.Selector, c.Spec.Schedule,
				ptr.Deref(c.Spec.TimeZone, "<none>"), suspended, len(c.Status.Active), last)
		}),
	"coordination.k8s.io/v1 Lease": of("Holder,Age", func(l *coordinationv1.Lease) []any {
		return []any{ptr.Deref(l.Spec.HolderIdentity, "")}
	}),
	"rbac.authorization.k8s.io/v1 RoleBinding": of("Role,Age", func(b *rbacv1.RoleBinding) []any {
		return []any{b.RoleRef.Kind + "/" + b.RoleRef.Name}
	}),
	"rbac.authorization.k8s.io/v1 ClusterRoleBinding": of("Role,Age", func(b *rbacv1.ClusterRoleBinding) []any {
		return []any{b.RoleRef.Kind + "/" + b.RoleRef.Name}
	}),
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
	for i, c := range p.Status.InitContainerStatuses {
		if waiting := c.State.Waiting; waiting != nil {
			if status = "Init:" + waiting.Reason; waiting.Reason == "PodInitializing" {
				status = fmt.Sprintf("Init:%d/%d", i, len(p.Spec.InitContainers))
			}
			break
		}
	}
	if p.DeletionTimestamp != nil {
		status = "Terminating"
	}
	gates, open := "", 0
	for _, gate := range p.Spec.ReadinessGates {
		for _, c := range p.Status.Conditions {
			if c.Type == gate.ConditionType && c.Status == corev1.ConditionTrue {
				open++
			}
		}
		gates = fmt.Sprintf("%d/%d", open, len(p.Spec.ReadinessGates))
	}
	return []any{
		fmt.Sprintf("%d/%d", ready, len(p.Spec.Containers)), status, fmt.Sprint(restarts),
		orNone(p.Status.PodIP), orNone(p.Spec.NodeName), orNone(p.Status.NominatedNodeName), orNone(gates),
	}
}

func service(s *corev1.Service) []any {
	var external, ports []string
	for _, ingress := range s.Status.LoadBalancer.Ingress {
		external = append(external, cmp.Or(ingress.IP, ingress.Hostname))
	}
	if external = append(external, s.Spec.ExternalIPs...); len(external) == 0 &&
		s.Spec.Type == corev1.ServiceTypeLoadBalancer {
		external = []string{"<pending>"}
	}
	for _, p := range s.Spec.Ports {
		port := fmt.Sprint(p.Port)
		if p.NodePort != 0 {
			port += fmt.Sprint(":", p.NodePort)
		}
		ports = append(ports, port+"/"+string(p.Protocol))
	}
	return []any{
		s.Spec.Type, orNone(s.Spec.ClusterIP), cmp.Or(s.Spec.ExternalName, orNone(external...)),
		orNone(ports...), labels.FormatLabels(s.Spec.Selector),
	}
}
