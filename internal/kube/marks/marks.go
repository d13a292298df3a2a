// Package marks reads and writes the tracker's ownership marks. They stand in
// for owner references, which cannot cross namespaces or clusters.
package marks

import (
	"bytes"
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
	Prefix     = "keeper.seatrial.dev/"
	OwnerLabel = Prefix + "owner-uid"
	ownersKey  = Prefix + "owners"
	sharedKey  = Prefix + "shared"
	outlineKey = Prefix + "last-applied-fields"
)

const (
	// plainOutline is the size above which an outline is compressed, to stay
	// within the 256 KiB that an object's annotations may take.
	plainOutline = 32 << 10
	maxOutline   = 16 << 20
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
	Shared bool
}

// Read returns the marks of obj.
func Read(obj metav1.Object) (Marks, error) {
	annotations := obj.GetAnnotations()
	m := Marks{Shared: annotations[sharedKey] == "true"}
	if text, ok := annotations[ownersKey]; ok {
		if err := json.Unmarshal([]byte(text), &m.Holders); err != nil {
			return Marks{}, fmt.Errorf("annotation %s is damaged: %w", ownersKey, err)
		}
	}
	return m, nil
}

// Index returns the position of a holder, or -1.
func (m Marks) Index(h Holder) int {
	return slices.IndexFunc(m.Holders, func(other Holder) bool { return other.UID == h.UID && other.Tracker == h.Tracker })
}

// Write puts the marks on obj. With no holder it removes every mark.
func (m Marks) Write(obj metav1.Object) {
	if len(m.Holders) == 0 {
		obj.SetLabels(unmarked(obj.GetLabels()))
		obj.SetAnnotations(unmarked(obj.GetAnnotations()))
		return
	}
	holders, _ := json.Marshal(m.Holders) // strings always marshal
	annotations := with(obj.GetAnnotations(), ownersKey, string(holders))
	delete(annotations, sharedKey)
	if m.Shared {
		annotations[sharedKey] = "true"
	}
	obj.SetAnnotations(annotations)
	obj.SetLabels(with(obj.GetLabels(), OwnerLabel, string(m.Holders[0].UID)))
}

// Outline returns the outline of the manifest last applied to obj. If that is
// missing or damaged it is empty, so that a merge removes nothing.
func Outline(obj metav1.Object) map[string]any {
	text := obj.GetAnnotations()[outlineKey]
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

// SetOutline stores an outline on obj.
func SetOutline(obj metav1.Object, outline map[string]any) {
	data, _ := json.Marshal(outline) // it came from JSON
	text := string(data)
	if len(data) > plainOutline {
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		_, _ = w.Write(data) // a buffer does not fail
		_ = w.Close()
		text = base64.StdEncoding.EncodeToString(zipped.Bytes())
	}
	obj.SetAnnotations(with(obj.GetAnnotations(), outlineKey, text))
}

func with(m map[string]string, key, value string) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	m[key] = value
	return m
}

func unmarked(m map[string]string) map[string]string {
	maps.DeleteFunc(m, func(key, _ string) bool { return strings.HasPrefix(key, Prefix) })
	if len(m) == 0 {
		return nil
	}
	return m
}
