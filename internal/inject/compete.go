package inject

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// competitor is the field manager of competing writes.
const competitor = "seatrial-competitor"

// Touch returns merge patches that together move the resourceVersion and leave no
// trace. They use a label, since an annotation would raise a Deployment's generation.
func Touch() []string {
	return []string{
		`{"metadata":{"labels":{"seatrial.dev/competing-write":""}}}`,
		`{"metadata":{"labels":{"seatrial.dev/competing-write":null}}}`,
	}
}

// compete writes to the object just ahead of the call, and leaves the verdict to the store.
func compete(ctx context.Context, f Fault, p *passage, next func() error) error {
	patches := Touch()
	if f.Patch != "" {
		patches = []string{f.Patch}
	}
	for _, patch := range patches {
		err := p.exchange.merge(ctx, []byte(patch))
		if apierrors.IsNotFound(err) {
			return next()
		} else if err != nil {
			err = fmt.Errorf("the competing write before %s failed: %w", p.call, err)
			p.injector.complain(err)
			return err
		}
	}
	if r, ok := p.exchange.(*reaction); ok && p.call.Verb == Update && r.unversioned {
		return conflictError(f, p.call)
	}
	return next()
}
