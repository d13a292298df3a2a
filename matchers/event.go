package matchers

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// EventMatcher is the matcher of [HaveEvent].
type EventMatcher struct {
	located[*EventMatcher]
	reason, eventType, message string
}

// HaveEvent matches an object about which the cluster, named by In, holds an
// Event of either API with the given reason. It also takes one line from a fake
// recorder, as in Eventually(recorder.Events).Should(Receive(HaveEvent("Scaled"))).
func HaveEvent(reason string) *EventMatcher {
	m := &EventMatcher{reason: reason}
	m.self = m
	m.init("HaveEvent", m.describe, m.judge)
	return m
}

// OfType also wants the given type, Normal or Warning.
func (m *EventMatcher) OfType(eventType string) *EventMatcher {
	m.eventType = eventType
	return m
}

// WithMessage also wants a message that contains text.
func (m *EventMatcher) WithMessage(text string) *EventMatcher {
	m.message = text
	return m
}

func (m *EventMatcher) describe() string {
	text := "have the event " + strings.TrimSpace(m.eventType+" "+m.reason)
	if m.message != "" {
		text += fmt.Sprintf(", message containing %q", m.message)
	}
	return text
}

type event struct{ eventType, reason, message string }

func (m *EventMatcher) fits(e event) bool {
	return e.reason == m.reason && (m.eventType == "" || e.eventType == m.eventType) &&
		strings.Contains(e.message, m.message)
}

func (m *EventMatcher) judge(actual any) (verdict, error) {
	if line, ok := actual.(string); ok {
		parts := append(strings.SplitN(line, " ", 3), "", "")
		return verdict{
			m.fits(event{parts[0], parts[1], parts[2]}), "the recorder", fmt.Sprintf("it recorded %q", line),
		}, nil
	}
	return onObject(func(obj object) (bool, string, error) {
		events, err := m.reader.events(obj)
		var lines []string
		for _, e := range events {
			if obj.maybeSecret() {
				e.message = redact.Hidden
			}
			lines = append(lines, fmt.Sprintf("%s %s %q", e.eventType, e.reason, e.message))
		}
		return slices.ContainsFunc(events, m.fits), listing("its events are", lines, "it has no events"), err
	})(actual)
}

// events reads both APIs, which on the fake client do not share their objects.
func (r *reader) events(obj object) ([]event, error) {
	kind, err := r.kindOf(obj)
	if err != nil {
		return nil, err
	}
	var events []event
	for _, api := range []struct {
		version          schema.GroupVersion
		subject, message string
	}{{corev1.SchemeGroupVersion, "involvedObject", "message"}, {eventsv1.SchemeGroupVersion, "regarding", "note"}} {
		items, err := r.list(api.version.WithKind("Event"), client.InNamespace(obj.GetNamespace()))
		if err != nil && !unserved(err) {
			return nil, err
		}
		for _, item := range items {
			text := func(path ...string) string {
				value, _, _ := unstructured.NestedString(item.Object, path...)
				return value
			}
			uid := text(api.subject, "uid")
			about := text(api.subject, "kind") == kind.Kind && text(api.subject, "name") == obj.GetName() &&
				(uid == "" || obj.GetUID() == "" || uid == string(obj.GetUID()))
			if e := (event{text("type"), text("reason"), text(api.message)}); about && !slices.Contains(events, e) {
				events = append(events, e)
			}
		}
	}
	return events, nil
}
