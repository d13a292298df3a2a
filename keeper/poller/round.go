package poller

import (
	"context"
	"fmt"
	"slices"
	"strings"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/keeper/internal/transient"
)

var (
	pod        = schema.GroupVersionKind{Version: "v1", Kind: "Pod"}
	replicaSet = schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "ReplicaSet"}
	job        = schema.GroupKind{Group: "batch", Kind: "Job"}

	childKinds = map[schema.GroupKind]schema.GroupVersionKind{
		{Group: "apps", Kind: "Deployment"}:  replicaSet,
		{Group: "apps", Kind: "StatefulSet"}: pod,
		replicaSet.GroupKind():               pod,
	}
)

// passes reports whether a failed read should skip the round. A list's
// continuation can expire.
func passes(err error) bool { return transient.Is(err) || apierrors.IsResourceExpired(err) }

// round reads and judges objects once. Its methods return an error only if the
// whole round must be given up.
type round struct {
	*Poller
	snapshot Snapshot
	mappings map[schema.GroupKind]mapping // one lookup for a kind that is not installed
}

type mapping struct {
	*meta.RESTMapping
	err error
}

func (r *round) read(ctx context.Context, ref Ref) (Report, error) {
	if ref.Kind == "" || ref.Name == "" {
		return Report{}, fmt.Errorf("%w: it needs a kind and a name", ErrBadRef)
	}
	m, known := r.mappings[ref.groupKind()]
	if !known {
		m.RESTMapping, m.err = r.mapper.RESTMapping(ref.groupKind())
		r.mappings[ref.groupKind()] = m
	}
	if m.err != nil {
		return unreadable(ctx, ref, m.err)
	}
	key := client.ObjectKey{Name: ref.Name}
	if m.Scope.Name() == meta.RESTScopeNameNamespace {
		if key.Namespace = ref.Namespace; key.Namespace == "" {
			return Report{}, fmt.Errorf("%w: it needs a namespace", ErrBadRef)
		}
	}
	obj, err := r.snapshot.Get(ctx, m.GroupVersionKind, key)
	switch {
	case err != nil:
		return unreadable(ctx, ref, err)
	case obj == nil:
		return Report{Ref: ref, Status: NotFound, Message: "Resource not found"}, nil
	}
	return r.judge(ctx, ref, obj)
}

func unreadable(ctx context.Context, ref Ref, err error) (Report, error) {
	if passes(err) || ctx.Err() != nil {
		return Report{}, err
	}
	return unknown(ref, err), nil
}

func unknown(ref Ref, err error) Report {
	return Report{Ref: ref, Status: Unknown, Message: err.Error(), Err: err}
}

func (r *round) judge(ctx context.Context, ref Ref, obj *unstructured.Unstructured) (Report, error) {
	children, err := r.children(ctx, ref, obj)
	if err != nil {
		return unreadable(ctx, ref, err)
	}
	report := Report{Ref: ref, Children: children}
	if override := r.options.Overrides[ref.groupKind()]; override != nil {
		report.Status, report.Message, err = override(obj)
	} else {
		err = r.standard(&report, obj)
	}
	if err != nil {
		report = unknown(ref, err)
	}
	report.Object = obj
	for _, c := range r.options.Conditions {
		if report.Status == Current && c.Kind == ref.groupKind() && !c.holds(obj) {
			report.Status, report.Message = InProgress, c.waiting()
		}
	}
	return report, nil
}

func (r *round) children(ctx context.Context, ref Ref, parent *unstructured.Unstructured) ([]Report, error) {
	kind, ok := childKinds[ref.groupKind()]
	if !ok {
		return nil, nil
	}
	var declared metav1.LabelSelector
	content, _, _ := unstructured.NestedMap(parent.Object, "spec", "selector")
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &declared); err != nil {
		return nil, err
	}
	selector, err := metav1.LabelSelectorAsSelector(&declared)
	if err != nil {
		return nil, err
	}
	objs, err := r.snapshot.Children(ctx, kind, parent, selector)
	if err != nil {
		return nil, err
	}
	reports := make([]Report, len(objs))
	for i, obj := range objs {
		if reports[i], err = r.judge(ctx, Ref{kind.Group, kind.Kind, obj.GetNamespace(), obj.GetName()},
			obj); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(reports, func(a, b Report) int { return strings.Compare(a.Ref.Name, b.Ref.Name) })
	return reports, nil
}

// standard fills in the status by kstatus, the report's children and Strict.
func (r *round) standard(report *Report, obj *unstructured.Unstructured) error {
	result, err := kstatus.Compute(obj)
	if err != nil {
		return err
	}
	report.Status, report.Message = result.Status, result.Message
	if i := slices.IndexFunc(report.Children, failedPod); i >= 0 && report.Status == InProgress {
		report.Status, report.Message = Failed, report.Children[i].String()
	}
	if !r.options.Strict || report.Status != Current {
		return nil
	}
	switch kind := report.Ref.groupKind(); {
	case kind == job && !hasCondition(obj, "Complete", "True"):
		report.Status = InProgress
	case kind == pod.GroupKind() && kstatus.GetStringField(obj.Object, ".status.phase", "") == "Failed":
		report.Status = Failed
	}
	return nil
}

// failedPod leaves out unschedulable Pods, for which a node may yet be added.
func failedPod(child Report) bool {
	return child.Ref.Kind == pod.Kind && child.Status == Failed && child.Object.GetDeletionTimestamp() == nil &&
		!hasCondition(child.Object, "PodScheduled", "False")
}

func hasCondition(obj *unstructured.Unstructured, kind, status string) bool {
	parsed, err := kstatus.GetObjectWithConditions(obj.Object)
	return err == nil && slices.ContainsFunc(parsed.Status.Conditions, func(c kstatus.BasicCondition) bool {
		return c.Type == kind && string(c.Status) == status
	})
}
