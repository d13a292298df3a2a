package inject

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// question identifies a read, so that its last answer can be given again.
type question struct {
	group, version, resource, namespace, name string
	labels, fields, page                      string
}

// answer is an object, a list or NotFound.
type answer struct {
	content *unstructured.Unstructured
	err     error
}

func (p *passage) question() question {
	c := p.call
	q := question{group: c.Group, version: c.Version, resource: c.Resource, namespace: c.Namespace, name: c.Name}
	if c.Verb == List {
		req := p.request()
		q.labels, q.fields, q.page = req.LabelSelector, req.FieldSelector, req.page
	}
	return q
}

// feedsStale reports whether a stale-read rule needs to remember the present
// answer: to this read, or to a get of the object about to be written.
func (a *armed) feedsStale(c *Call) bool {
	return a.Fault.Kind == StaleRead && !a.spent() && a.target.matchesKind(c) &&
		(c.Verb&a.verbs != 0 && c.Subresource == "" || c.Verb&Write&^DeleteAllOf != 0 && a.verbs&Get != 0 && !c.DryRun)
}

func (in *Injector) remember(ctx context.Context, p *passage) {
	content, err := p.exchange.read(ctx)
	if err != nil && !apierrors.IsNotFound(err) {
		return
	}
	q := p.question()
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.answers == nil {
		in.answers = map[question]*answer{}
	}
	in.answers[q] = &answer{content, err}
}

// recall finds the last answer to the call. Without one a read cannot be stale.
func (in *Injector) recall(p *passage) bool {
	if p.call.Subresource != "" {
		return false
	}
	q := p.question()
	in.mu.Lock()
	defer in.mu.Unlock()
	p.stale = in.answers[q]
	return p.stale != nil
}

func serveStale(_ context.Context, _ Fault, p *passage, next func() error) error {
	switch {
	case p.stale == nil:
		return next()
	case p.stale.err != nil:
		return p.stale.err
	}
	return p.exchange.serve(p.stale.content.DeepCopy())
}
