package scheduler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// slowListDelay is how late the first list of a probe's slow kind is.
const slowListDelay = 5 * time.Second

var errForbidden = errors.New("forbidden; grant it in the operator's roles")

// feedCache makes an informer's list or watch call.
func (t *transport) feedCache(req *http.Request, call inject.Call, e *trace.Entry) (*http.Response, error) {
	in, r := t.instance, t.instance.run
	query := req.URL.Query()
	query.Del("timeout")
	query.Del("timeoutSeconds") // it is random
	kind, resource := t.cluster.qualify(call.Kind), t.cluster.qualify(call.Resource)
	s := &stream{instance: in, cluster: t.cluster, kind: kind, call: call, ctx: req.Context()}
	s.id = t.cluster.name + req.URL.Path + "?" + query.Encode() + req.Header.Get("Accept")
	if query.Get("sendInitialEvents") == "true" {
		e.Verb = "list"
	}

	a := in.callAction(nil, trace.ClassList, e)
	e.Role, a.tie, a.offer.Lane, a.faults = trace.Cache, s.id, s.lane(), []trace.Move{trace.ServerError}
	r.locked(func() {
		if r.recorder.probing && r.req.Plan.SlowList == call.Kind {
			a.notBefore = time.Now().Add(slowListDelay)
			e.Injected = []string{trace.SlowList}
		}
	})
	move, err := r.agenda.park(req.Context(), a)
	if err != nil {
		return nil, err
	}

	r.busy.Add(1)
	defer r.done()
	t.cluster.catchUp(r.ctx, e.Key)
	ctx := withCause(req.Context(), e, nil)
	if s.opened = time.Now(); s.opened.Before(in.viewUntil) && e.Verb == "list" && t.cluster.name == "" {
		ctx = apiserver.WithView(ctx, in.view)
	}
	send := func(req *http.Request) (*http.Response, error) { return t.send(req, call, e, move) }
	var resp *http.Response
	if req = req.WithContext(ctx); call.Verb == inject.Watch {
		resp, err = t.cluster.watch(req, s.gate, send)
	} else {
		resp, err = send(req)
	}
	r.locked(func() {
		if e.Failure = failureOf(e.Verb, resp, err); move != "" {
			in.unwatched[kind] = true
			return
		} else if call.Verb == inject.Watch {
			delete(in.unwatched, kind)
		}
		if lost, expired := in.relisting[kind]; expired && r.world.youngestGone[kind] >= lost {
			in.blind = true
		}
		delete(in.relisting, kind)
		delete(in.problems, resource)
		switch e.Failure {
		case http.StatusText(http.StatusForbidden):
			in.problems[resource] = errForbidden
		case "NotFound":
			in.problems[resource] = errors.New("the cluster does not serve it; add its CRD to the cluster's CRDs")
		}
	})
	return resp, err
}

// A stream is one open watch. It delivers in order, so one late event holds up those behind it.
type stream struct {
	instance  *instance
	cluster   *cluster
	kind      string // qualified by its cluster
	call      inject.Call
	ctx       context.Context
	id        string
	opened    time.Time
	delivered int
}

func (s *stream) lane() string { return "watch of " + s.kind + s.instance.suffix }

var (
	eventFaults = []trace.Move{trace.CloseWatch, trace.ExpireWatch, trace.LateHandler}
	eventNames  = map[watch.EventType]string{watch.Added: "added", watch.Modified: "modified", watch.Deleted: "deleted"}
)

// gate parks a watch event on its way to the cache.
func (s *stream) gate(event apiserver.WatchEvent) error {
	if event.Initial || event.Type == watch.Bookmark {
		return nil
	}
	in, r := s.instance, s.instance.run
	key := trace.KeyOf(schema.GroupKind{Group: s.call.Group, Kind: s.call.Kind}, event.Object).In(s.cluster.name)
	e := &trace.Entry{Role: trace.Cache, Actor: in.name, Verb: trace.VerbDeliver, Key: key, Text: eventNames[event.Type]}
	a := &action{
		offer: trace.Offer{
			Point: trace.Point{Name: "event " + r.label(key) + " " + e.Text + in.suffix},
			Class: trace.ClassEvent, Lane: s.lane(),
		},
		instance: in, entry: e, rank: event.Version, tie: s.id,
		faults: eventFaults, notBefore: in.viewUntil, call: s.call,
	}
	a.call.Namespace, a.call.Name = key.Namespace, key.Name
	// client-go takes a watch that ends at once with no event for an error, and relists.
	if s.delivered == 0 && time.Since(s.opened) < time.Second {
		a.faults = a.faults[1:]
	}
	if in.process.Setup == nil || key.Cluster != "" { // only the handlers of a manager's own cache pass through us
		a.faults = a.faults[:len(a.faults)-1]
	}
	move, err := r.agenda.park(s.ctx, a)
	if err != nil {
		// Ending the stream before its informer stops would only make client-go log a warning.
		select {
		case <-s.ctx.Done():
		case <-r.ctx.Done():
		}
		return io.EOF
	}
	if r.unreachable(s.cluster) { // an open watch learns of an outage from its next event
		r.locked(func() { e.Injected = append(e.Injected, "the cluster is unreachable, so the watch closes instead") })
		return io.EOF
	}
	if injector := r.scripted.rules(); injector != nil && move == "" {
		move = s.scripted(injector.Event(withCause(s.ctx, e, nil), s.call, event.Object))
	}
	switch move {
	case trace.LateHandler:
		r.locked(func() { in.holdHandlers(a, event.Object.GetResourceVersion()) })
	case trace.CloseWatch:
		r.locked(func() { in.unwatched[s.kind] = true })
		return io.EOF
	case trace.ExpireWatch:
		r.locked(func() { in.relisting[s.kind] = event.Version })
		return apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)",
			event.Version-1, event.Version))
	}
	s.delivered++
	return nil
}

// scripted applies what the scenario's own rules do to an event.
func (s *stream) scripted(fault inject.EventFault) trace.Move {
	time.Sleep(fault.Lag)
	switch {
	case fault.Err != nil:
		return trace.ExpireWatch
	case fault.End:
		return trace.CloseWatch
	}
	return ""
}

// lags reports whether the instance's cache of a kind has yet to hear of some change.
func (in *instance) lags(kind string) bool {
	return in.relisting[kind] != 0 || in.unwatched[kind] ||
		slices.ContainsFunc(in.run.agenda.actions, func(a *action) bool {
			return a.instance == in && a.entry.Role == trace.Cache &&
				a.entry.Key.Kind == kind && a.entry.Key.Cluster == ""
		})
}
