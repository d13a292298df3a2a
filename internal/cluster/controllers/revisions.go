package controllers

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// revisionData is the patch that a ControllerRevision holds.
type revisionData struct {
	Spec struct {
		Template struct {
			Patch                  string `json:"$patch"`
			corev1.PodTemplateSpec `json:",inline"`
		} `json:"template"`
	} `json:"spec"`
}

// A history is the revisions of a workload. The last has its present template.
type history []*appsv1.ControllerRevision

func (h history) latest() *appsv1.ControllerRevision { return h[len(h)-1] }

// template returns the template of the named revision.
func (h history) template(name string) (*corev1.PodTemplateSpec, bool) {
	for _, revision := range h {
		var data revisionData
		if revision.Name == name && json.Unmarshal(revision.Data.Raw, &data) == nil {
			return &data.Spec.Template.PodTemplateSpec, true
		}
	}
	return nil, false
}

// record returns the history of a workload, after adding its present template.
func (s *Set) record(ctx context.Context, w workload, template *corev1.PodTemplateSpec, hashKey string) (history, error) {
	revisions, err := children[*appsv1.ControllerRevision](ctx, s, w, &appsv1.ControllerRevisionList{})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(revisions, func(a, b *appsv1.ControllerRevision) int {
		return cmp.Compare(a.Revision, b.Revision)
	})
	next := int64(1)
	if len(revisions) > 0 {
		next += history(revisions).latest().Revision
	}
	hash := digest(template)
	name := cut(w.GetName(), len(hash)+1) + "-" + hash
	switch i := slices.IndexFunc(revisions, func(r *appsv1.ControllerRevision) bool { return r.Name == name }); {
	case i >= 0 && i == len(revisions)-1:
		return revisions, nil
	case i >= 0:
		again := revisions[i]
		again.Revision = next
		return append(slices.Delete(revisions, i, i+1), again), s.client.Update(ctx, again)
	}

	revision := &appsv1.ControllerRevision{
		ObjectMeta: w.childMeta(name, template.Labels, map[string]string{hashKey: hash}), Revision: next,
	}
	if revision.Data.Raw, err = encodeRevision(template); err == nil && !terminating(w) {
		err = s.client.Create(ctx, revision)
	}
	return append(revisions, revision), err
}

// encodeRevision writes a template with its keys in order. A real server encodes the data
// in that way whenever a revision is patched, and refuses the patch if the bytes change.
func encodeRevision(template *corev1.PodTemplateSpec) ([]byte, error) {
	var data revisionData
	data.Spec.Template.Patch, data.Spec.Template.PodTemplateSpec = "replace", *template
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&data)
	if err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

// forget deletes the oldest revisions that are not in use, down to limit.
func (s *Set) forget(ctx context.Context, h history, limit int32, inUse func(*appsv1.ControllerRevision) bool) error {
	idle := filter(h[:len(h)-1], func(r *appsv1.ControllerRevision) bool { return !inUse(r) })
	for _, revision := range idle[:max(0, len(idle)-int(max(0, limit)))] {
		if err := s.remove(ctx, revision); err != nil {
			return err
		}
	}
	return nil
}
