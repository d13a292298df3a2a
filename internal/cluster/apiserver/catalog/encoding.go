package catalog

import (
	"bytes"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

// A Message is what the built-in types offer for protobuf.
type Message interface {
	Size() int
	Marshal() ([]byte, error)
	MarshalToSizedBuffer([]byte) (int, error)
	Unmarshal([]byte) error
}

// Unmarshal returns the typed object that a bare protobuf message encodes.
func (r *Resource) Unmarshal(data []byte) (client.Object, error) {
	obj := r.New()
	return obj, obj.(Message).Unmarshal(data)
}

// Pack returns obj in a form that takes little memory.
func Pack(obj client.Object) ([]byte, error) {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return values.JSON(u)
	}
	return obj.(Message).Marshal()
}

// Unpack returns the object that Pack made data from.
func (r *Resource) Unpack(data []byte) client.Object {
	obj := r.New()
	if u, ok := obj.(*unstructured.Unstructured); ok {
		utilruntime.Must(json.Unmarshal(data, &u.Object))
	} else {
		utilruntime.Must(obj.(Message).Unmarshal(data))
	}
	return obj
}

// Identical reports whether two objects of one resource would be stored as the same bytes.
func Identical(a, b client.Object) bool {
	if _, ok := a.(*unstructured.Unstructured); ok {
		return values.SameJSON(contentOf(a), contentOf(b))
	}
	if !values.Same(a, b) {
		return false
	}
	first, err1 := Pack(a) // 1Gi is the same as 1073741824, but not identical
	second, err2 := Pack(b)
	return err1 == nil && err2 == nil && bytes.Equal(first, second)
}

// Size returns the length at which a real server stores obj. For an
// unstructured object it is close: it counts no escapes, and guesses at numbers.
func Size(obj client.Object) int {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return jsonSize(u.Object)
	}
	return obj.(Message).Size()
}

func jsonSize(value any) int {
	size := 2
	switch value := value.(type) {
	case string:
		size += len(value)
	case map[string]any:
		for key, item := range value {
			size += len(key) + len(`"":,`) + jsonSize(item)
		}
	case []any:
		for _, item := range value {
			size += jsonSize(item) + 1
		}
	}
	return size
}

// AsJSON returns obj as a real server shows it in JSON, where the claim
// templates of a StatefulSet state their kind. It does not modify obj.
func AsJSON(obj client.Object) client.Object {
	set, ok := obj.(*appsv1.StatefulSet)
	if !ok || len(set.Spec.VolumeClaimTemplates) == 0 {
		return obj
	}
	shown := *set
	shown.Spec.VolumeClaimTemplates = slices.Clone(set.Spec.VolumeClaimTemplates)
	for i := range shown.Spec.VolumeClaimTemplates {
		shown.Spec.VolumeClaimTemplates[i].TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
	}
	return &shown
}

// FromJSON undoes AsJSON, in place.
func FromJSON(obj client.Object) {
	if set, ok := obj.(*appsv1.StatefulSet); ok {
		for i := range set.Spec.VolumeClaimTemplates {
			set.Spec.VolumeClaimTemplates[i].TypeMeta = metav1.TypeMeta{}
		}
	}
}

// AsStored returns an object of another cluster in the Go type in which this one stores its kind.
func AsStored(kind schema.GroupVersionKind, obj client.Object) client.Object {
	if typed, err := Scheme().New(kind); err == nil && Scheme().Convert(obj, typed, nil) == nil {
		return typed.(client.Object)
	}
	return obj
}
