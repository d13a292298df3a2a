package main

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// otherKinds returns the rows of a get and a merge patch for the other built-in kinds that operators often make.
func otherKinds() (rows []row) {
	const (
		few   = 100 // as a real server has addresses for only 254 Services
		label = `{"metadata":{"labels":{"round":"%d"}}}`
	)
	for _, kind := range []struct {
		name, patch string
		example     client.Object
	}{
		{"ConfigMap", `{"data":{"round":"%d"}}`, &corev1.ConfigMap{Data: map[string]string{"a": "b"}}},
		{"Secret", label, &corev1.Secret{Data: map[string][]byte{"a": []byte("b")}}},
		{"ServiceAccount", label, &corev1.ServiceAccount{}},
		{"Service", label, &corev1.Service{Spec: corev1.ServiceSpec{
			Selector: pods().Labels, Ports: []corev1.ServicePort{{Port: 80}},
		}}},
		{"Pod", label, &corev1.Pod{Spec: pods().Spec}},
		{"Job", label, &batchv1.Job{Spec: batchv1.JobSpec{Template: runOnce(pods())}}},
		{"StatefulSet", `{"spec":{"replicas":%d}}`, &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: pods().Labels}, Template: pods(),
		}}},
		{"Role", label, &rbacv1.Role{Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get"}},
		}}},
	} {
		build := func(namespace string, i int) client.Object {
			obj := kind.example.DeepCopyObject().(client.Object)
			obj.SetNamespace(namespace)
			obj.SetName("web-" + strconv.Itoa(i))
			return obj
		}
		patch := patching[client.Object](types.MergePatchType, kind.patch)
		rows = append(rows,
			row{kind.name + " get", among(few, build, getNew), fakePlain},
			row{kind.name + " merge patch", among(few, build, patch), fakePlain})
	}
	return rows
}

func pods() corev1.PodTemplateSpec { return deployment("", 0).Spec.Template }

func runOnce(template corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return template
}
