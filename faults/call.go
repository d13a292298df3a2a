package faults

import "github.com/seatrial-dev/seatrial/internal/inject"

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

// Request is a call about to be made, as predicates and hooks see it. It has
// the fields Verb, Group, Version, Kind, Resource, Subresource, Namespace, Name
// and DryRun, and these, where the verb has them:
//
//	Object *unstructured.Unstructured // a copy of what is created, updated or applied, or of a watch event's object
//	Patch  []byte
//	LabelSelector, FieldSelector string
//
// Kind is empty for a custom resource on a fake clientset.
type Request = inject.Request

// Record is a call that was made. It has the fields Verb, Group, Version, Kind,
// Resource, Subresource, Namespace, Name and DryRun, and these:
//
//	Fault string // what was injected, such as "timeout-stored"; empty for nothing
//	Err   error  // what the caller got
//
// It prints as in "update Deployment default/web status [conflict]".
type Record = inject.Record
