package kinds

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// structuredEventRules are those of events.k8s.io, which is stricter than the
// core API about the same objects.
func structuredEventRules() Rules {
	return Rules{
		ValidateCreate: checking(func(r *report, e *eventsv1.Event) {
			if e.EventTime.IsZero() {
				r.required(field.NewPath("eventTime"), "")
			}
			if e.Type != corev1.EventTypeNormal && e.Type != corev1.EventTypeWarning {
				r.invalid(field.NewPath("type"), "", "has invalid value: "+e.Type)
			}
			if about := e.Regarding.Namespace; about == "" && e.Namespace != metav1.NamespaceDefault &&
				e.Namespace != metav1.NamespaceSystem {
				r.invalid(field.NewPath("involvedObject", "namespace"), about, "does not match event.namespace")
			}
			r.mandatory(field.NewPath("reportingComponent"), e.ReportingController, validation.IsQualifiedName)
			short := func(name, value string) {
				if r.present(field.NewPath(name), value) && len(value) > 128 {
					r.invalid(field.NewPath(name), "", "can have at most 128 characters")
				}
			}
			short("reportingInstance", e.ReportingInstance)
			short("action", e.Action)
			short("reason", e.Reason)
			if series := e.Series; series != nil {
				if series.Count < 2 {
					r.invalid(field.NewPath("series", "count"), "", "should be at least 2")
				}
				if series.LastObservedTime.IsZero() {
					r.required(field.NewPath("series", "lastObservedTime"), "")
				}
			}
			if len(e.Note) > 1024 {
				r.invalid(field.NewPath("message"), "", "can have at most 1024 characters")
			}
		}),
		ValidateUpdate: comparing(func(r *report, e, old *eventsv1.Event) {
			immutable(r, field.NewPath("involvedObject"), e.Regarding, old.Regarding)
			immutable(r, field.NewPath("related"), e.Related, old.Related)
			immutable(r, field.NewPath("reason"), e.Reason, old.Reason)
			immutable(r, field.NewPath("message"), e.Note, old.Note)
			immutable(r, field.NewPath("type"), e.Type, old.Type)
			immutable(r, field.NewPath("action"), e.Action, old.Action)
			immutable(r, field.NewPath("reportingController"), e.ReportingController, old.ReportingController)
			immutable(r, field.NewPath("reportingInstance"), e.ReportingInstance, old.ReportingInstance)
		}),
		CreateOnUpdate: true,
	}
}

func eventRules() Rules {
	return Rules{
		ValidateName: anyName,
		Validate: checking(func(r *report, e *corev1.Event) {
			if about := cmp.Or(e.InvolvedObject.Namespace, metav1.NamespaceDefault); e.EventTime.IsZero() &&
				about != e.Namespace {
				r.invalid(field.NewPath("involvedObject", "namespace"),
					e.InvolvedObject.Namespace, "does not match event.namespace")
			}
		}),
		Fields: selectable(func(e *corev1.Event) fields.Set {
			about := &e.InvolvedObject
			return fields.Set{
				"involvedObject.kind":            about.Kind,
				"involvedObject.namespace":       about.Namespace,
				"involvedObject.name":            about.Name,
				"involvedObject.uid":             string(about.UID),
				"involvedObject.apiVersion":      about.APIVersion,
				"involvedObject.resourceVersion": about.ResourceVersion,
				"involvedObject.fieldPath":       about.FieldPath,
				"reason":                         e.Reason,
				"reportingComponent":             e.ReportingController,
				"source":                         cmp.Or(e.Source.Component, e.ReportingController),
				"type":                           e.Type,
			}
		}),
		CreateOnUpdate: true,
	}
}
