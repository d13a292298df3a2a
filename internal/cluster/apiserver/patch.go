package apiserver

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4" // as a real server: v5 refuses patches that v4 applies
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/mergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/admit"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

const maxPatchOperations = 10_000

// patch serves a PATCH.
func (s *Server) patch(
	r *request, options *metav1.PatchOptions, kind types.PatchType, patch []byte,
) (*store.Record, error) {
	if accepted := r.resource.PatchTypes(); !slices.Contains(accepted, string(kind)) {
		return nil, unsupportedMedia(accepted)
	}
	if len(patch) > maxBodySize {
		return nil, errBodyTooLarge
	}
	if err := r.setOptions(options, "PatchOptions",
		metavalidation.ValidatePatchOptions(options, kind), options.DryRun); err != nil {
		return nil, err
	}
	r.manager, r.fieldValidation = cmp.Or(options.FieldManager, r.manager), options.FieldValidation
	if kind == types.ApplyPatchType {
		r.managedFields = true // the reply has them even if the apply changes nothing
		return s.modify(r, edit{applied: true, next: func(old client.Object) (client.Object, error) {
			return r.apply(old, patch, options.Force != nil && *options.Force)
		}})
	}
	return s.modify(r, edit{next: func(old client.Object) (client.Object, error) {
		rest, patched, err := r.patchJSON(old, kind, patch)
		if err != nil {
			return nil, err
		}
		var obj client.Object
		if rest == nil {
			obj, err = r.decodeJSON(patched)
		} else {
			obj, err = r.decodeOver(rest, patched)
		}
		if apierrors.IsInvalid(err) {
			return nil, err
		} else if err != nil {
			return nil, invalidPatch(err)
		}
		return obj, r.adoptKey(obj)
	}})
}

// patchJSON applies a patch other than an apply to the JSON of old. Where the
// patch names only parts of old, it returns their JSON and a copy of the rest.
func (r *request) patchJSON(
	old client.Object, kind types.PatchType, patch []byte,
) (rest client.Object, patched []byte, err error) {
	if err := checkDepth(patch); err != nil {
		return nil, nil, err
	}
	var document any = old
	if kind != types.JSONPatchType {
		var changes map[string]any
		duplicates, err := kjson.UnmarshalStrict(patch, &changes)
		if err != nil {
			return nil, nil, apierrors.NewBadRequest("error decoding patch: " + err.Error())
		}
		if err := r.judge(duplicates); err != nil {
			return nil, nil, invalidPatch(err)
		}
		copied := old.DeepCopyObject().(client.Object)
		plain := kind == types.MergePatchType && len(duplicates) == 0 && !bytes.Contains(patch, []byte("null"))
		if u, untyped := copied.(*unstructured.Unstructured); untyped && plain {
			values.Merge(u.Object, changes)
			return u, []byte("{}"), nil
		}
		if named, ok := values.Detach(contentOf(copied), changes); ok && changes != nil {
			rest, document = copied, named
			if plain && r.body.Typed() && values.Overwrites(changes, named) {
				return rest, patch, nil
			}
		}
	}
	current, err := jsonOf(document)
	switch {
	case err != nil:
	case kind == types.JSONPatchType:
		patched, err = applyJSONPatch(current, patch)
	case kind == types.StrategicMergePatchType:
		patched, err = applyStrategicPatch(current, patch, old)
	default:
		if patched, err = jsonpatch.MergePatch(current, patch); errors.Is(err, jsonpatch.ErrBadJSONPatch) {
			err = apierrors.NewBadRequest(err.Error())
		}
	}
	return rest, patched, err
}

func applyJSONPatch(current, patch []byte) ([]byte, error) {
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, apierrors.NewBadRequest("error decoding patch: " + err.Error())
	}
	if len(operations) > maxPatchOperations {
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
			"The allowed maximum operations in a JSON patch is %d, got %d", maxPatchOperations, len(operations)))
	}
	patched, err := admit.ApplyPatch(operations, current)
	if err != nil {
		return nil, apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity,
			"", schema.GroupResource{}, "", err.Error(), 0, false)
	}
	return patched, nil
}

func applyStrategicPatch(current, patch []byte, shape client.Object) ([]byte, error) {
	patched, err := strategicpatch.StrategicMergePatch(current, patch, shape)
	for _, malformed := range []error{
		mergepatch.ErrBadJSONDoc, mergepatch.ErrBadPatchFormatForPrimitiveList, mergepatch.ErrBadPatchFormatForRetainKeys,
		mergepatch.ErrBadPatchFormatForSetElementOrderList, mergepatch.ErrUnsupportedStrategicMergePatchFormat,
	} {
		if errors.Is(err, malformed) {
			return nil, apierrors.NewBadRequest(err.Error())
		}
	}
	if errors.Is(err, mergepatch.ErrNoListOfLists) || errors.Is(err, mergepatch.ErrPatchContentNotMatchRetainKeys) {
		return nil, apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity,
			"", schema.GroupResource{}, "", err.Error(), 0, false)
	}
	return patched, err
}

// invalidPatch leaves out the patched object, which a real server quotes: it may be a Secret.
func invalidPatch(err error) error {
	return apierrors.NewInvalid(schema.GroupKind{}, "",
		field.ErrorList{field.Invalid(field.NewPath("patch"), field.OmitValueType{}, err.Error())})
}
