package matchers

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ConditionMatcher is the matcher of [HaveCondition].
type ConditionMatcher struct {
	located[*ConditionMatcher]
	conditionType, status string
	reason, message       *string
	generation            *int64
	current               bool
}

// HaveCondition matches an object with the given condition in status.conditions,
// whatever Go type holds it. It also takes a slice of conditions.
func HaveCondition[Type, Status ~string](conditionType Type, status Status) *ConditionMatcher {
	m := &ConditionMatcher{conditionType: string(conditionType), status: string(status)}
	m.self = m
	m.init("HaveCondition", m.describe, m.judge)
	return m
}

// WithReason also wants the given reason.
func (m *ConditionMatcher) WithReason(reason string) *ConditionMatcher {
	m.reason = &reason
	return m
}

// WithMessage also wants a message that contains text.
func (m *ConditionMatcher) WithMessage(text string) *ConditionMatcher {
	m.message = &text
	return m
}

// WithObservedGeneration also wants the condition to be about the given generation.
// For a condition that does not say, status.observedGeneration counts.
func (m *ConditionMatcher) WithObservedGeneration(generation int64) *ConditionMatcher {
	m.generation = &generation
	return m
}

// Current also wants the condition to be about the object's present generation,
// so that one left over from before the last edit does not match.
func (m *ConditionMatcher) Current() *ConditionMatcher {
	m.current = true
	return m
}

func (m *ConditionMatcher) describe() string {
	text := "have the condition " + m.conditionType + "=" + m.status
	if m.reason != nil {
		text += ", reason " + *m.reason
	}
	if m.message != nil {
		text += fmt.Sprintf(", message containing %q", *m.message)
	}
	if m.generation != nil {
		text += fmt.Sprintf(", observed generation %d", *m.generation)
	}
	if m.current {
		text += ", for its present generation"
	}
	return text
}

type condition struct {
	Type, Status, Reason, Message string
	ObservedGeneration            int64
}

func (c condition) String() string {
	text := c.Type + "=" + c.Status
	if c.Reason != "" {
		text += ", reason " + c.Reason
	}
	if c.Message != "" {
		text += fmt.Sprintf(", message %q", c.Message)
	}
	if c.ObservedGeneration != 0 {
		text += fmt.Sprintf(", observed generation %d", c.ObservedGeneration)
	}
	return text
}

func (m *ConditionMatcher) judge(actual any) (verdict, error) {
	if reflect.ValueOf(actual).Kind() == reflect.Slice {
		if m.current {
			return verdict{}, fmt.Errorf("got %T, want an object, whose generation Current needs", actual)
		}
		ok, seen, err := m.search(actual, 0, 0)
		return verdict{ok, "the object", seen}, err
	}
	return m.reader.onPresent(object.hasStatus, func(obj object) (bool, string, error) {
		if obj.metadataOnly() {
			return false, "", errMetadataOnly
		}
		u, err := obj.content()
		if err != nil {
			return false, "", err
		}
		list, _, _ := unstructured.NestedFieldNoCopy(u.Object, "status", "conditions")
		observed, _, _ := unstructured.NestedInt64(u.Object, "status", "observedGeneration")
		ok, seen, err := m.search(list, obj.GetGeneration(), observed)
		if m.current {
			seen = fmt.Sprintf("its generation is %d, and %s", obj.GetGeneration(), seen)
		}
		return ok, seen, err
	})(actual)
}

func (m *ConditionMatcher) search(list any, generation, observed int64) (ok bool, seen string, err error) {
	var conditions []condition
	data, err := json.Marshal(list)
	if err != nil || json.Unmarshal(data, &conditions) != nil {
		return false, "", fmt.Errorf("got %T, want conditions", list)
	}
	var lines []string
	for _, c := range conditions {
		if c.Type == "" || c.Status == "" {
			return false, "", fmt.Errorf("got %T with an item that has no type or no status, want conditions", list)
		}
		if c.ObservedGeneration == 0 {
			c.ObservedGeneration = observed
		}
		lines = append(lines, c.String())
		ok = ok || c.Type == m.conditionType && c.Status == m.status &&
			(m.reason == nil || c.Reason == *m.reason) &&
			(m.message == nil || strings.Contains(c.Message, *m.message)) &&
			(m.generation == nil || c.ObservedGeneration == *m.generation) &&
			(!m.current || c.ObservedGeneration == generation)
	}
	return ok, listing("its conditions are", lines, "it has no conditions"), nil
}
