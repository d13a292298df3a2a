// Package rbac decides what a user may do, from the roles and bindings of a cluster.
package rbac
