package database

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
)

// Objects are the children of one database.
type Objects struct {
	Server     *appsv1.StatefulSet
	Service    *corev1.Service
	Peers      *corev1.Service
	Config     *corev1.ConfigMap
	Budget     *policyv1.PodDisruptionBudget
	Schema     *batchv1.Job
	Pooler     *appsv1.Deployment
	Autoscaler *autoscalingv2.HorizontalPodAutoscaler
	Role       *rbacv1.ClusterRole
	Binding    *rbacv1.ClusterRoleBinding
	Dashboard  *corev1.ConfigMap
	// Password has only its name. Its value is generated once.
	Password *corev1.Secret
}

// Declared returns the eleven objects other than the password.
func (o Objects) Declared() []client.Object {
	return []client.Object{
		o.Server, o.Service, o.Peers, o.Config, o.Budget, o.Schema,
		o.Pooler, o.Autoscaler, o.Role, o.Binding, o.Dashboard,
	}
}

// ObjectsOf builds the children of a database. The key "conf" of its spec.data is its
// configuration, and "storage" the size of its volumes.
func ObjectsOf(db *sample.Widget, dashboards string) (o Objects) {
	named := func(suffix string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: db.Namespace, Name: db.Name + suffix}
	}
	global := db.Namespace + "-" + db.Name
	labels := func(role string) map[string]string { return map[string]string{"db": db.Name, "role": role} }
	selector := func(role string) *metav1.LabelSelector { return &metav1.LabelSelector{MatchLabels: labels(role)} }
	pod := func(role string) corev1.PodTemplateSpec {
		container := corev1.Container{Name: role, Image: cmp.Or(db.Spec.Image, "example.com/widget:1")}
		return corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels(role)},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{container}},
		}
	}
	service := func(suffix, clusterIP string) *corev1.Service {
		return &corev1.Service{ObjectMeta: named(suffix), Spec: corev1.ServiceSpec{
			ClusterIP: clusterIP, Selector: labels("server"), Ports: []corev1.ServicePort{{Name: "sql", Port: 3306}},
		}}
	}
	storage, _ := resource.ParseQuantity(cmp.Or(db.Spec.Data["storage"], "1Gi")) // the server refuses a size of zero

	o.Service, o.Peers = service("", ""), service("-peers", corev1.ClusterIPNone)
	o.Server = &appsv1.StatefulSet{ObjectMeta: named(""), Spec: appsv1.StatefulSetSpec{
		Replicas: new(db.Spec.Size), ServiceName: o.Peers.Name, Selector: selector("server"), Template: pod("server"),
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{
			ObjectMeta: metav1.ObjectMeta{Name: "data"},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources: corev1.VolumeResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceStorage: storage},
				},
			},
		}},
		PersistentVolumeClaimRetentionPolicy: &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{
			WhenDeleted: appsv1.DeletePersistentVolumeClaimRetentionPolicyType,
			WhenScaled:  appsv1.RetainPersistentVolumeClaimRetentionPolicyType,
		},
	}}
	o.Config = &corev1.ConfigMap{
		ObjectMeta: named("-config"), Data: map[string]string{"db.conf": cmp.Or(db.Spec.Data["conf"], "default")},
	}
	o.Budget = &policyv1.PodDisruptionBudget{ObjectMeta: named(""), Spec: policyv1.PodDisruptionBudgetSpec{
		MaxUnavailable: new(intstr.FromInt32(1)), Selector: selector("server"),
	}}
	o.Schema = &batchv1.Job{ObjectMeta: named("-schema"), Spec: batchv1.JobSpec{Template: pod("schema")}}
	o.Schema.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	// The pooler declares no replicas, which are the autoscaler's.
	o.Pooler = &appsv1.Deployment{
		ObjectMeta: named("-pooler"), Spec: appsv1.DeploymentSpec{Selector: selector("pooler"), Template: pod("pooler")},
	}
	o.Autoscaler = &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: named("-pooler"), Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			MaxReplicas: 10,
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{
				APIVersion: "apps/v1", Kind: "Deployment", Name: o.Pooler.Name,
			},
		},
	}
	o.Role = &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: global},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list"}}},
	}
	o.Binding = &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: global},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: global},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: db.Namespace, Name: "default"}},
	}
	o.Dashboard = &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: dashboards, Name: global},
		Data:       map[string]string{"dashboard.json": "{}"},
	}
	o.Password = &corev1.Secret{ObjectMeta: named("-password")}
	return o
}

// Kinds returns an empty object of each kind of child.
func Kinds() []client.Object {
	return []client.Object{
		&appsv1.StatefulSet{}, &appsv1.Deployment{}, &batchv1.Job{},
		&corev1.Service{}, &corev1.ConfigMap{}, &corev1.Secret{},
		&policyv1.PodDisruptionBudget{}, &autoscalingv2.HorizontalPodAutoscaler{},
		&rbacv1.ClusterRole{}, &rbacv1.ClusterRoleBinding{},
	}
}
