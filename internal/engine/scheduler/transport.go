package scheduler

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/inject"
	"github.com/seatrial-dev/seatrial/internal/kube/versions"
)

var (
	readFaults = []trace.Move{
		trace.ServerError, trace.Timeout, trace.ConnectionReset, trace.Deadline,
		trace.Throttled, trace.Unavailable, trace.LateReply,
	}
	writeFaults = append([]trace.Move{
		trace.LostReply, trace.SlowLostReply, trace.LateWrite, trace.CrashAfter, trace.WebhookDown,
	}, readFaults...)
	// lockedFaults are those of a write that carries a resourceVersion.
	lockedFaults = append([]trace.Move{trace.Conflict}, writeFaults...)

	replies = map[trace.Move]inject.Fault{
		trace.ServerError:     {Kind: inject.ServerError},
		trace.Timeout:         {Kind: inject.Timeout},
		trace.LostReply:       {Kind: inject.Timeout, Outcome: inject.Stored},
		trace.LateWrite:       {Kind: inject.Timeout, Outcome: inject.StoredLater, Delay: lateWriteDelay},
		trace.SlowLostReply:   {Kind: inject.Timeout, Outcome: inject.Stored},
		trace.ConnectionReset: {Kind: inject.ConnectionReset},
		trace.Deadline:        {Kind: inject.Deadline},
		trace.Throttled:       {Kind: inject.Throttled},
		trace.Unavailable:     {Kind: inject.Unavailable},
	}
)

// A transport is an instance's only way to one cluster.
type transport struct {
	instance *instance
	cluster  *cluster
	next     http.RoundTripper
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	growStack()
	in, r := t.instance, t.instance.run
	proxied := req.GetBody == nil
	req, err := inject.Rewindable(req)
	if err != nil {
		return nil, err
	}
	call, isResource := inject.Describe(req)
	if isResource && call.Kind == "" {
		kind, _ := t.cluster.client.RESTMapper().
			KindFor(schema.GroupVersionResource{Group: call.Group, Version: call.Version, Resource: call.Resource})
		call.Kind = kind.Kind
	}
	key := trace.Key{
		Group: call.Group, Kind: call.Kind, Namespace: call.Namespace, Name: call.Name, Cluster: t.cluster.name,
	}
	isEvent := call.Kind == "Event" && !key.IsState() && call.Verb&inject.Write != 0
	switch {
	case in.dead.Load() && isEvent: // it is dropped without an error, which the recorder would log and retry
		header := http.Header{"Content-Type": {"application/json"}}
		return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(strings.NewReader("{}"))}, nil
	case in.dead.Load():
		return nil, in.refuse()
	case !isResource:
		return t.discover(req)
	case isEvent: // they are written in the background
		resp, err := t.next.RoundTrip(req)
		t.noteRight(call, resp)
		return resp, err
	}
	in.connected.Store(true)

	e := &trace.Entry{Verb: call.Verb.String(), Key: key, Subresource: call.Subresource, Callers: callsite.Callers()}
	if e.DryRun = call.DryRun; call.Verb == inject.Watch {
		return t.feedCache(req, call, e)
	}
	p := in.passOf(req.Context())
	switch {
	case call.Verb == inject.List && p == nil && len(e.Callers) == 0 && isInformers(req):
		return t.feedCache(req, call, e)
	case call.Kind == "Lease" && !key.IsState() && p == nil:
		return t.renew(req, call, e)
	}

	if proxied && call.Verb == inject.Create && call.Subresource == "" {
		e.Key.Name = "" // replay files know the creates of a program by their kind and namespace
	}
	a := in.callAction(p, trace.ClassCall, e)
	e.Key = key
	a.call, a.faults = call, faultsOf(call, req)
	// An author who has set no deadline has no reason to guard against a library that hides one.
	if _, limited := req.Context().Deadline(); !limited && versions.RetryHidesDeadlines && callsite.Retried() {
		a.faults = slices.DeleteFunc(slices.Clone(a.faults), func(m trace.Move) bool { return m == trace.Deadline })
	}
	if key.Cluster != "" {
		a.faults = append([]trace.Move{trace.Unreachable}, a.faults...)
	}
	if call.Verb&inject.Write != 0 {
		r.locked(func() { r.agenda.landBefore(e) })
	}
	move, err := r.agenda.park(req.Context(), a)
	if err != nil {
		return nil, err
	}
	resp, err := t.perform(req, call, e, p, move)
	if lost := in.afterCall(req.Context(), a, move); lost != nil {
		if err == nil {
			resp.Body.Close()
		}
		return nil, lost
	}
	return resp, err
}

// perform makes a call that the scheduler has let through, and records what came of it.
func (t *transport) perform(
	req *http.Request, call inject.Call, e *trace.Entry, p *pass, move trace.Move,
) (*http.Response, error) {
	r, key := t.instance.run, e.Key
	r.busy.Add(1)
	defer r.done()
	ctx := withCause(req.Context(), e, p)
	t.cluster.catchUp(r.ctx, key)
	resp, err := t.send(req.WithContext(ctx), call, e, move)
	var refusal error
	if call.Verb&inject.Write != 0 {
		t.cluster.catchUp(ctx, key)
		refusal = refusalOf(call, resp)
	}
	r.locked(func() {
		r.recordReply(p, e, req, resp, err)
		if !r.recorder.over && e.IsWrite() && len(e.Injected) == 0 {
			p.wrote(e, refusal)
		}
		if refusal != nil && p == nil { // only a whole horizon shows whether it gives up
			r.pace.expect(time.Until(r.clock.lastActivity.Add(r.cfg.Horizon)))
		}
	})
	return resp, err
}

// isInformers tells an informer's list, which comes in pages or from a version, from a reconciler's.
func isInformers(req *http.Request) bool {
	query := req.URL.Query()
	return query.Has("resourceVersion") || query.Has("limit")
}

func faultsOf(call inject.Call, req *http.Request) []trace.Move {
	switch {
	case call.Verb&inject.Write == 0 || call.DryRun:
		return readFaults
	case call.Verb == inject.Update, call.Verb&(inject.Patch|inject.Apply) != 0 &&
		bytes.Contains(inject.ReadBody(req.GetBody), []byte("resourceVersion\"")):
		return lockedFaults
	}
	return writeFaults
}

// send makes the call, with the fault that the scheduler or the scenario chose.
func (t *transport) send(
	req *http.Request, call inject.Call, e *trace.Entry, move trace.Move,
) (resp *http.Response, err error) {
	r := t.instance.run
	defer func() { t.noteRight(call, resp) }()
	switch move {
	case trace.Conflict:
		// Controllers may rely on the competing write's event to wake them, so it is a real write.
		t.cluster.touch(withCause(r.ctx, &trace.Entry{Role: trace.Harness}, nil), e.Key)
	case trace.Unreachable:
		r.locked(func() { r.clock.cutOff(t.cluster) })
	}
	fault, chosen := replies[move]
	injector := r.scripted.rules()
	if !chosen && injector == nil {
		return t.next.RoundTrip(req)
	}
	req = req.WithContext(inject.WithPostponer(req.Context(), t.storeLater(e, chosen)))
	if chosen {
		return fault.RoundTrip(call, req, t.next)
	}
	return injector.RoundTrip(call, req, t.next)
}

func (sc *scripted) rules() (injector *inject.Injector) {
	sc.locked(func() { injector = sc.injector })
	return injector
}

// slowReply is how long after its write a late timeout arrives.
const slowReply = time.Second

// afterCall carries out the moves that come between a call's effect and its reply.
// It returns an error if the reply never arrives.
func (in *instance) afterCall(ctx context.Context, call *action, move trace.Move) error {
	r, e := in.run, call.entry
	switch move {
	case trace.CrashAfter:
		r.locked(func() { r.fleet.crash(in, "", "crashes") })
		return errCrashed
	case trace.LateReply, trace.SlowLostReply:
		reply := &action{
			offer: trace.Offer{
				Point: trace.Point{Name: "reply to " + call.offer.Name}, Class: trace.ClassHeld, Lane: call.offer.Lane,
			},
			entry: &trace.Entry{
				Role: trace.Controller, Actor: e.Actor, Pass: e.Pass, Verb: trace.VerbReply, Key: e.Key,
			},
			instance: in, tie: call.tie,
		}
		if move == trace.SlowLostReply {
			reply.notBefore = time.Now().Add(slowReply)
		}
		_, err := r.agenda.park(ctx, reply)
		return err
	}
	return nil
}

func (r *run) recordReply(p *pass, e *trace.Entry, req *http.Request, resp *http.Response, err error) {
	if r.recorder.over {
		return
	}
	if e.Verb == "create" && e.Subresource == "" && len(e.Changes) > 0 {
		e.Key = e.Changes[0].Key
	}
	if e.Failure = failureOf(e.Verb, resp, err); e.Failure != "" && e.Failure != "NotFound" {
		return
	}
	var selector labels.Selector
	if e.Key.Name == "" {
		selector, _ = labels.Parse(req.URL.Query().Get("labelSelector")) // the server has accepted it
	}
	p.saw(e, r.world.find(e.Key, selector))
}

// failureOf says in a word how a call failed. The server's answer is in resp, or else in err.
func failureOf(verb string, resp *http.Response, err error) string {
	code := http.StatusOK
	if status, answered := errors.AsType[*apierrors.StatusError](err); answered {
		code = int(status.Status().Code)
	} else if err != nil {
		return err.Error()
	} else if resp != nil {
		code = resp.StatusCode
	}
	switch {
	case code < http.StatusBadRequest:
		return ""
	case code == http.StatusConflict && verb == "create":
		return "AlreadyExists"
	case code == http.StatusNotFound:
		return "NotFound"
	case code == http.StatusUnprocessableEntity:
		return "Invalid"
	case code == http.StatusGatewayTimeout:
		return "Timeout"
	}
	return http.StatusText(code)
}
