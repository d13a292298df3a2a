// Package marks reads and writes the labels and annotations by which the keeper
// knows its objects. Unlike owner references, they can cross namespaces and clusters.
package marks

import (
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
)

// The keys of the marks. They are stored in users' clusters, so they never change.
const (
	Prefix       = "keeper.seatrial.dev/"
	OwnerLabel   = Prefix + "owner-uid"
	ownersKey    = Prefix + "owners"
	sharedKey    = Prefix + "shared"
	retentionKey = Prefix + "retention"
	releasedKey  = Prefix + "released-by"

	// PausedKey is the user's to set, and so is no mark.
	PausedKey = Prefix + "paused"

	// These two are legacy marks, as the keeper of commit 1bf6076 wrote them. They are still read.
	outlineKey = Prefix + "last-applied-fields"
	SyncedKey  = Prefix + "synced-for"
)

// Retention is how long an object lives. It is empty for one that goes once it
// is no longer declared.
type Retention string

// The retentions.
const (
	UntilOwnerDeleted Retention = "until-owner-deleted"
	Forever           Retention = "forever"
)

// Holder is an owner that holds an object through one tracker.
type Holder struct {
	Tracker   string    `json:"tracker"`
	Group     string    `json:"group,omitempty"`
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}

// SameName reports whether two holders differ at most in their UIDs.
func (h Holder) SameName(other Holder) bool {
	h.UID = other.UID
	return h == other
}

// Marks say who holds an object.
type Marks struct {
	// Holders are in the order of joining. The first writes the content.
	Holders []Holder
	// Shared lets others join.
	Shared    bool
	Retention Retention
	// ReleasedBy is the last holder of an object that has none, if it let go of it.
	ReleasedBy Holder
}

// Read returns the marks of obj.
func Read(obj metav1.Object) (Marks, error) {
	annotations := obj.GetAnnotations()
	m := Marks{Shared: annotations[sharedKey] == "true", Retention: Retention(annotations[retentionKey])}
	if text, ok := annotations[ownersKey]; ok {
		if err := json.Unmarshal([]byte(text), &m.Holders); err != nil {
			return Marks{}, fmt.Errorf("annotation %s is damaged: %w", ownersKey, err)
		}
	} else if json.Unmarshal([]byte(annotations[releasedKey]), &m.ReleasedBy) != nil {
		m.ReleasedBy = Holder{}
	}
	return m, nil
}

// Index returns the position of a holder, or -1.
func (m Marks) Index(h Holder) int {
	return slices.IndexFunc(m.Holders, func(other Holder) bool {
		return other.UID == h.UID && other.Tracker == h.Tracker
	})
}

// Write puts the marks on obj. With no holder it removes every mark but ReleasedBy.
func (m Marks) Write(obj metav1.Object) {
	labels, annotations := obj.GetLabels(), obj.GetAnnotations()
	if len(m.Holders) == 0 {
		isMark := func(key, _ string) bool { return strings.HasPrefix(key, Prefix) && key != PausedKey }
		maps.DeleteFunc(labels, isMark)
		maps.DeleteFunc(annotations, isMark)
		if m.ReleasedBy != (Holder{}) {
			annotations = with(annotations, releasedKey, encode(m.ReleasedBy))
		}
	} else {
		labels = with(labels, OwnerLabel, string(m.Holders[0].UID))
		annotations = with(annotations, ownersKey, encode(m.Holders))
		for _, key := range []string{sharedKey, retentionKey, releasedKey, SyncedKey} {
			delete(annotations, key)
		}
		if m.Shared {
			annotations[sharedKey] = "true"
		}
		if m.Retention != "" {
			annotations[retentionKey] = string(m.Retention)
		}
	}
	obj.SetLabels(nilIfEmpty(labels))
	obj.SetAnnotations(nilIfEmpty(annotations))
}

// Outline returns the fields, with 0 for most values, that an earlier keeper last
// wrote to obj. It is nil if obj has no such mark, and empty if that is damaged.
func Outline(obj metav1.Object) map[string]any {
	const maxOutline = 16 << 20
	text, ok := obj.GetAnnotations()[outlineKey]
	if !ok {
		return nil
	}
	data := []byte(text)
	if zipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text))); err == nil {
		data, _ = io.ReadAll(io.LimitReader(zipped, maxOutline)) // a cut one does not parse
	}
	var outline map[string]any
	if err := json.Unmarshal(data, &outline); err != nil || outline == nil {
		return map[string]any{}
	}
	return outline
}

// DropOutline removes the mark that Outline reads.
func DropOutline(obj metav1.Object) {
	annotations := obj.GetAnnotations()
	delete(annotations, outlineKey)
	obj.SetAnnotations(nilIfEmpty(annotations))
}

func encode[T Holder | []Holder](holders T) string {
	data, _ := json.Marshal(holders) // strings always marshal
	return string(data)
}

func with(m map[string]string, key, value string) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	m[key] = value
	return m
}

func nilIfEmpty(m map[string]string) map[string]string {
	if len(m) == 0 {
		return nil
	}
	return m
}
