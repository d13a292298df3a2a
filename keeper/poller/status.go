package poller

import (
	"fmt"
	"slices"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
)

// Status is the readiness of an object.
type Status = kstatus.Status

// The statuses.
const (
	InProgress  = kstatus.InProgressStatus
	Current     = kstatus.CurrentStatus
	Failed      = kstatus.FailedStatus
	Terminating = kstatus.TerminatingStatus
	NotFound    = kstatus.NotFoundStatus
	Unknown     = kstatus.UnknownStatus
)

// Ref identifies an object. It is read in the preferred version of its kind.
type Ref struct {
	Group, Kind, Namespace, Name string
}

// String returns a form such as "Deployment.apps default/web".
func (r Ref) String() string { return object.Describe(r.groupKind().String(), r.Namespace, r.Name) }

func (r Ref) groupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// Report is the state of one object.
type Report struct {
	Ref     Ref
	Status  Status
	Message string
	// Object is what was read, or nil. Do not modify it.
	Object *unstructured.Unstructured
	// Err is why the status is Unknown.
	Err error
	// Children are a Deployment's ReplicaSets, or the Pods of a ReplicaSet or
	// StatefulSet, by name.
	Children []Report
}

// String returns the object, its status and the message on one line.
func (r Report) String() string { return fmt.Sprintf("%s is %s: %s", r.Ref, r.Status, r.Message) }

func (r Report) generation() int64 {
	if r.Object == nil {
		return 0
	}
	return r.Object.GetGeneration()
}

// same reports whether nothing worth an event separates two reports. The
// message includes the error.
func (r Report) same(other Report) bool {
	return r.Ref == other.Ref && r.Status == other.Status && r.Message == other.Message &&
		r.generation() == other.generation() && slices.EqualFunc(r.Children, other.Children, Report.same)
}

// Aggregate sums up reports: Failed if any is, else Unknown if any is, else
// desired if all are or there are none, else InProgress.
func Aggregate(reports []Report, desired Status) Status {
	has := func(match func(Status) bool) bool {
		return slices.ContainsFunc(reports, func(r Report) bool { return match(r.Status) })
	}
	switch {
	case has(func(s Status) bool { return s == Failed }):
		return Failed
	case has(func(s Status) bool { return s == Unknown }):
		return Unknown
	case has(func(s Status) bool { return s != desired }):
		return InProgress
	}
	return desired
}
