package faults

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/seatrial-dev/seatrial/internal/inject"
)

// Verb is what a call does. Verbs combine with |, as in Update|Patch.
type Verb = inject.Verb

// The verbs, named as the methods of a controller-runtime client. Apply is
// server-side apply however it is sent, and Patch does not include it.
const (
	Get         = inject.Get
	List        = inject.List
	Watch       = inject.Watch
	Create      = inject.Create
	Update      = inject.Update
	Patch       = inject.Patch
	Apply       = inject.Apply
	Delete      = inject.Delete
	DeleteAllOf = inject.DeleteAllOf

	// Read is Get, List and Watch.
	Read = inject.Read
	// Write is every verb that is not a read.
	Write = inject.Write
	// Any is every call to the API server.
	Any = inject.Any
)

// Call says what a call does, and to which object.
type Call struct {
	Verb   Verb
	DryRun bool
	// Group and Version are those of the API that was called.
	Group, Version string
	// Kind is empty for a custom resource on a fake clientset. For a [Point] it is the operation.
	Kind string
	// Resource is the kind's plural name in URLs. Subresource is one such as "status", or empty.
	Resource, Subresource string
	Namespace             string
	// Name is empty for a call on a collection. For a create that leaves the name to the
	// server it is the generateName prefix, and for a [Point] it is the subject.
	Name string
}

// String gives a call as in "update Deployment default/web status".
func (c Call) String() string { return inject.Call(c).String() }

// Request is a call about to be made, as predicates and hooks see it.
type Request struct {
	Call
	// Object is a copy of what is created, updated or applied, or of a watch event's object. It is nil otherwise.
	Object *unstructured.Unstructured
	// Patch is the body of a patch.
	Patch []byte
	// LabelSelector and FieldSelector are those of a call on a collection.
	LabelSelector, FieldSelector string
}

func requestOf(r inject.Request) Request {
	return Request{Call(r.Call), r.Object, r.Patch, r.LabelSelector, r.FieldSelector}
}

// hook adapts a user's function. It keeps nil, which a rule refuses.
func hook(f func(context.Context, Request)) func(context.Context, inject.Request) {
	if f == nil {
		return nil
	}
	return func(ctx context.Context, r inject.Request) { f(ctx, requestOf(r)) }
}

// Record is a call that was made, and what became of it.
type Record struct {
	Call
	// Fault names what was injected, such as "timeout-stored". Several are joined by +. It is empty for none.
	Fault string
	// Err is what the caller got. It is nil while the call is InFlight, and so has not returned.
	Err      error
	InFlight bool
}

// String gives the call and its fault, as in "update Deployment default/web status [conflict]".
// It leaves Err out, since the API server quotes rejected values in its errors.
func (r Record) String() string {
	return inject.Record{Call: inject.Call(r.Call), Fault: r.Fault, Err: r.Err}.String()
}

// GomegaString is how a record appears in the message of a failed assertion.
func (r Record) GomegaString() string { return r.String() }

// GoString is how a record appears under %#v, as testify prints it.
func (r Record) GoString() string { return r.String() }
