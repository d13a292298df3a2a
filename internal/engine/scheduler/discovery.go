package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// discoveryFails asks the strategy whether a question about the served kinds fails. It is not parked,
// since its caller may hold a library's lock. Only what the user's own code asks is offered.
func (in *instance) discoveryFails(what string) (fails bool) {
	r := in.run
	e := &trace.Entry{Verb: trace.VerbDiscover, Key: trace.Key{Kind: what}, Callers: callsite.Callers()}
	if len(e.Callers) == 0 {
		return false
	}
	a := in.callAction(in.passOf(context.Background()), trace.ClassDiscovery, e)
	a.instance, a.faults = nil, []trace.Move{trace.ServerError}
	r.locked(func() {
		if r.recorder.over || in.dead.Load() {
			return
		}
		r.agenda.name(a)
		if c := r.chooser.ask(a, false); c.Do != "" {
			fails, e.Failure = true, http.StatusText(http.StatusInternalServerError)
			r.chooser.choose(a, c)
			r.chooser.recordAction(a, c.Do)
			r.clock.noteActivity()
			r.fleet.exits = 0
		}
	})
	return fails
}

// discover makes a request that is for no resource.
func (t *transport) discover(req *http.Request) (*http.Response, error) {
	if t.instance.discoveryFails(t.cluster.qualify(req.URL.Path)) {
		return replies[trace.ServerError].RoundTrip(inject.Call{Verb: inject.Get}, req, t.next)
	}
	return t.next.RoundTrip(req)
}

// A mapper stands in for the manager's, which asks the server about each group when it is first needed.
// This one knows every answer, but that first question can fail if it is the user's code that asks.
type mapper struct {
	meta.RESTMapper
	instance *instance
	// known holds the groups that have been asked about.
	known sync.Map
}

func (in *instance) newMapper() *mapper {
	return &mapper{RESTMapper: in.run.cluster.client.RESTMapper(), instance: in}
}

// discover must be called by the method that the user's code calls.
func (m *mapper) discover(group string) error {
	if _, known := m.known.Load(group); known {
		return nil
	}
	if pc, file, _, _ := runtime.Caller(2); callsite.IsUser(runtime.FuncForPC(pc).Name(), file) &&
		m.instance.discoveryFails(cmp.Or(group, "core")) {
		return fmt.Errorf("failed to get server groups: %w",
			apierrors.NewInternalError(errors.New("injected by seatrial")))
	}
	m.known.Store(group, true)
	return nil
}

func (m *mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	if err := m.discover(kind.Group); err != nil {
		return nil, err
	}
	return m.RESTMapper.RESTMapping(kind, versions...)
}

func (m *mapper) RESTMappings(kind schema.GroupKind, versions ...string) ([]*meta.RESTMapping, error) {
	if err := m.discover(kind.Group); err != nil {
		return nil, err
	}
	return m.RESTMapper.RESTMappings(kind, versions...)
}

func (m *mapper) KindFor(resource schema.GroupVersionResource) (schema.GroupVersionKind, error) {
	if err := m.discover(resource.Group); err != nil {
		return schema.GroupVersionKind{}, err
	}
	return m.RESTMapper.KindFor(resource)
}
