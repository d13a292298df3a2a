// Package kinds holds what is particular to each built-in kind: its defaults,
// the fields that each kind of write may change, and its validation.
//
// The API server owns everything generic, such as metadata, resource versions,
// finalizers and patches, and calls the [Rules] that [For] returns. The rules
// work on the typed objects of k8s.io/api. They are checked against a real
// kube-apiserver by the differential suite.
package kinds
