package admit

import (
	"errors"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
)

// MaxRequest is the size of the largest request.
const MaxRequest = 3 << 20

// ApplyPatch applies a JSON patch, and stops at a copy that takes the
// document past twice the size of a request: a few dozen copies can double it each time.
// The library's own limit is a global variable that belongs to the program under test.
func ApplyPatch(operations jsonpatch.Patch, document []byte) (_ []byte, err error) {
	defer func() { // before v4.13, the library panics on an operation that lacks its value
		if recover() != nil {
			err = errors.New("the patch has an incomplete operation")
		}
	}()
	for len(operations) > 0 {
		n := 1 + slices.IndexFunc(operations, func(o jsonpatch.Operation) bool { return o.Kind() == "copy" })
		if n == 0 {
			n = len(operations)
		}
		if document, err = operations[:n].Apply(document); err != nil {
			return nil, err
		}
		if operations = operations[n:]; len(document) > 2*MaxRequest {
			return nil, errors.New("the patched object is too large")
		}
	}
	return document, nil
}
