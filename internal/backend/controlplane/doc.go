// Package controlplane runs a real Kubernetes control plane on the loopback
// interface: etcd and kube-apiserver through controller-runtime's envtest, and
// kube-controller-manager beside them.
//
// On Unix the processes and their files cannot outlive the program that started
// them, however it ends.
package controlplane
