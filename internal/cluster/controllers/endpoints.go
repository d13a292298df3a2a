//nolint:staticcheck // Endpoints are deprecated, but controllers still read them.
package controllers

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// syncEndpoints keeps one Endpoints and one EndpointSlice for a Service that
// has a selector.
func (s *Set) syncEndpoints(ctx context.Context, key client.ObjectKey) error {
	service := &corev1.Service{}
	legacy := &corev1.Endpoints{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if err := s.client.Get(ctx, key, service); apierrors.IsNotFound(err) {
		return client.IgnoreNotFound(s.client.Delete(ctx, legacy)) // The collector takes the slice.
	} else if err != nil || !selects(service, nil) || terminating(service) ||
		service.Spec.Type == corev1.ServiceTypeExternalName {
		return err
	}
	var pods corev1.PodList
	if err := s.client.List(ctx, &pods, client.InNamespace(key.Namespace),
		client.MatchingLabels(service.Spec.Selector)); err != nil {
		return err
	}
	subset, endpoints := backends(service, pods.Items)
	inherited := func(key, value string) map[string]string {
		labels := map[string]string{key: value}
		maps.Copy(labels, service.Labels)
		if service.Spec.ClusterIP == corev1.ClusterIPNone {
			labels[corev1.IsHeadlessService] = ""
		}
		return labels
	}

	_, err := controllerutil.CreateOrUpdate(ctx, s.client, legacy, func() error {
		legacy.Labels, legacy.Subsets = inherited("endpoints.kubernetes.io/managed-by", "endpoint-controller"), nil
		if len(subset.Addresses)+len(subset.NotReadyAddresses) > 0 {
			legacy.Subsets = []corev1.EndpointSubset{subset}
		}
		return nil
	})
	if err != nil {
		return ignoreClosing(err)
	}
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: workload{service, serviceKind, nil}.childMeta(service.Name + "-" + digest(service.UID)),
	}
	slice.GenerateName = service.Name + "-"
	_, err = controllerutil.CreateOrUpdate(ctx, s.client, slice, func() error {
		slice.Labels = inherited(discoveryv1.LabelManagedBy, "endpointslice-controller.k8s.io")
		slice.Labels[discoveryv1.LabelServiceName] = service.Name
		slice.AddressType, slice.Endpoints, slice.Ports = discoveryv1.AddressTypeIPv4, endpoints, nil
		for _, port := range subset.Ports {
			slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{
				Name: &port.Name, Port: &port.Port, Protocol: &port.Protocol, AppProtocol: port.AppProtocol,
			})
		}
		return nil
	})
	return ignoreClosing(err)
}

// ignoreClosing drops the refusal to create in a terminating namespace.
func ignoreClosing(err error) error {
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return err
}

// backends describes the Pods of a Service in the terms of both APIs. Named
// ports are looked up in the first Pod.
func backends(
	service *corev1.Service, pods []corev1.Pod,
) (subset corev1.EndpointSubset, endpoints []discoveryv1.Endpoint) {
	for i := range pods {
		pod := &pods[i]
		if pod.Status.PodIP == "" || finished(pod) {
			continue
		}
		if len(endpoints) == 0 {
			subset.Ports = targetPorts(service, pod)
		}
		ref := &corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
		published := service.Spec.PublishNotReadyAddresses || ready(pod) && !terminating(pod)
		address := corev1.EndpointAddress{IP: pod.Status.PodIP, NodeName: &pod.Spec.NodeName, TargetRef: ref}
		endpoint := discoveryv1.Endpoint{
			Addresses: []string{pod.Status.PodIP}, NodeName: &pod.Spec.NodeName, TargetRef: ref,
			Conditions: discoveryv1.EndpointConditions{
				Ready: &published, Serving: new(ready(pod)), Terminating: new(terminating(pod)),
			},
		}
		if pod.Spec.Hostname != "" && pod.Spec.Subdomain == service.Name {
			address.Hostname, endpoint.Hostname = pod.Spec.Hostname, &pod.Spec.Hostname
		}
		endpoints = append(endpoints, endpoint)
		if published {
			subset.Addresses = append(subset.Addresses, address)
		} else if !terminating(pod) {
			subset.NotReadyAddresses = append(subset.NotReadyAddresses, address)
		}
	}
	return subset, endpoints
}

func targetPorts(service *corev1.Service, pod *corev1.Pod) (ports []corev1.EndpointPort) {
	for _, port := range service.Spec.Ports {
		number := port.TargetPort.IntVal
		for _, c := range pod.Spec.Containers {
			for _, exposed := range c.Ports {
				if port.TargetPort == intstr.FromString(exposed.Name) {
					number = exposed.ContainerPort
				}
			}
		}
		if number != 0 {
			ports = append(ports, corev1.EndpointPort{
				Name: port.Name, Port: number, Protocol: port.Protocol, AppProtocol: port.AppProtocol,
			})
		}
	}
	return ports
}
