package apiserver

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
)

// A filter is the checked options of a list or a watch.
type filter struct {
	internalversion.ListOptions
	version uint64
	query   store.Query
	// ownFields says that the field selector needs more than name and namespace.
	ownFields bool
}

// eventFields maps the selectable fields of events.k8s.io to those of the core group, where events are stored.
var eventFields = map[string]string{
	"regarding.kind": "involvedObject.kind", "regarding.namespace": "involvedObject.namespace",
	"regarding.name": "involvedObject.name",
	"regarding.uid":  "involvedObject.uid", "regarding.apiVersion": "involvedObject.apiVersion",
	"regarding.fieldPath":       "involvedObject.fieldPath",
	"regarding.resourceVersion": "involvedObject.resourceVersion", "reportingController": "reportingComponent",
}

func (r *request) newFilter(options *metav1.ListOptions) (*filter, error) {
	f := &filter{query: store.Query{Namespace: r.namespace}}
	err := internalversion.Convert_v1_ListOptions_To_internalversion_ListOptions(options, &f.ListOptions, nil)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	f.Watch = r.verb == "watch"
	if problems := validation.ValidateListOptions(&f.ListOptions, true); len(problems) > 0 {
		return nil, apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "ListOptions"}, "", problems)
	}
	if f.version, err = parseVersion(f.ResourceVersion); err != nil {
		if err = field.Invalid(field.NewPath("resourceVersion"), f.ResourceVersion, err.Error()); f.Watch {
			return nil, err
		}
		return nil, apierrors.NewBadRequest("invalid resource version: " + err.Error())
	}
	if !f.FieldSelector.Empty() {
		if f.FieldSelector, err = f.FieldSelector.Transform(func(name, value string) (string, string, error) {
			name, err := r.selectable(name)
			return name, value, err
		}); err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
	}
	f.query.Name = r.name
	for _, term := range f.FieldSelector.Requirements() {
		own, exact := term.Field != "metadata.name" &&
			term.Field != "metadata.namespace", term.Operator != selection.NotEquals
		f.ownFields = f.ownFields || own
		switch {
		case exact && term.Field == "metadata.name" && r.name == "":
			f.query.Name = term.Value
		case exact && own && r.resource.Definition == nil:
			f.query.Hints = append(f.query.Hints,
				store.Hint{Attribute: store.Attribute{Name: term.Field, Field: true}, Values: []string{term.Value}})
		}
	}
	terms, _ := f.LabelSelector.Requirements()
	for _, term := range terms {
		switch hint := (store.Hint{Attribute: store.Attribute{Name: term.Key()}}); term.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			hint.Values = term.Values().List()
			fallthrough
		case selection.Exists:
			f.query.Hints = append(f.query.Hints, hint)
		}
	}
	return f, nil
}

// selectable returns the name under which a field can be selected.
func (r *request) selectable(name string) (string, error) {
	if name == "metadata.name" ||
		name == "metadata.namespace" &&
			(r.resource.Namespaced || r.resource.Definition == nil && r.resource.Rules.Fields == nil) {
		return name, nil
	}
	source := r.resource
	if source.Definition == nil {
		source = source.Stored
	}
	if stored, ok := eventFields[name]; ok && r.resource.Kind.Group == "events.k8s.io" {
		name = stored
	}
	if source.Rules.Fields != nil && source.Rules.Fields(source.New()).Has(name) {
		return name, nil
	}
	if source.Rules.Fields == nil && source.Definition == nil {
		return "", fmt.Errorf("%q is not a known field selector: only %q, %q",
			name, "metadata.name", "metadata.namespace")
	}
	return "", fmt.Errorf("field label not supported: %s", name)
}

// matches reports whether a record, which may be nil, is selected.
func (s *Server) matches(r *request, f *filter, record *store.Record) bool {
	if record == nil || r.namespace != "" && record.Key.Namespace != r.namespace ||
		r.name != "" && record.Key.Name != r.name ||
		!f.LabelSelector.Matches(labels.Set(record.Labels)) {
		return false
	}
	if f.FieldSelector.Empty() {
		return true
	}
	set := fields.Set{}
	if f.ownFields {
		source, obj := record.Resource, record.Object
		if source.Definition != nil {
			var err error
			if obj, err = s.convert(r.ctx, obj, source, r.resource); err != nil {
				return true // so that sending it reports the error
			}
			source = r.resource
		}
		set = source.Rules.Fields(obj)
	}
	set["metadata.name"], set["metadata.namespace"] = record.Key.Name, record.Key.Namespace
	return f.FieldSelector.Matches(set)
}
