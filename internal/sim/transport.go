package sim

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/seatrial-dev/seatrial/internal/callsite"
	"github.com/seatrial-dev/seatrial/internal/inject"
	"github.com/seatrial-dev/seatrial/internal/trace"
)

// lateWriteDelay is how long after its timeout a late write is stored. The caller's first retries come sooner.
const lateWriteDelay = time.Second

var (
	readFaults  = []trace.Move{trace.ServerError, trace.Timeout}
	writeFaults = []trace.Move{trace.ServerError, trace.Timeout, trace.LostReply, trace.LateWrite, trace.CrashAfter}
	// lockedFaults are those of a write that carries a resourceVersion.
	lockedFaults = append([]trace.Move{trace.Conflict}, writeFaults...)
	// pointFaults leave out the late write: how long another system may take is not ours to say.
	pointFaults = []trace.Move{trace.ServerError, trace.Timeout, trace.LostReply, trace.CrashAfter}

	replies = map[trace.Move]inject.Fault{
		trace.ServerError: {Kind: inject.ServerError},
		trace.Timeout:     {Kind: inject.Timeout},
		trace.LostReply:   {Kind: inject.Timeout, Outcome: inject.Stored},
		trace.LateWrite:   {Kind: inject.Timeout},
	}
)

// A transport is an instance's only way to the cluster.
type transport struct {
	instance *instance
	next     http.RoundTripper
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	in, r := t.instance, t.instance.run
	call, isResource := inject.Describe(req)
	if isResource && call.Kind == "" {
		kind, _ := r.cluster.client.RESTMapper().KindFor(schema.GroupVersionResource{Group: call.Group, Version: call.Version, Resource: call.Resource})
		call.Kind = kind.Kind
	}
	key := trace.Key{Group: call.Group, Kind: call.Kind, Namespace: call.Namespace, Name: call.Name}
	isEvent := call.Kind == "Event" && !key.IsState() && call.Verb&inject.Write != 0
	switch {
	case in.dead.Load() && isEvent: // it is dropped without an error, which the recorder would log and retry
		header := http.Header{"Content-Type": {"application/json"}}
		return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(strings.NewReader("{}"))}, nil
	case in.dead.Load():
		return nil, in.refuse()
	case !isResource: // discovery holds a lock
		return t.next.RoundTrip(req)
	case isEvent: // they are written in the background
		resp, err := t.next.RoundTrip(req)
		r.noteRight(call, resp)
		return resp, err
	}
	in.connected.Store(true)

	e := &trace.Entry{Verb: call.Verb.String(), Key: key, Subresource: call.Subresource, Site: callsite.Here()}
	if e.DryRun = call.DryRun; call.Verb == inject.Watch {
		return t.feedCache(req, call, e)
	}
	p := in.passOf(req.Context())
	switch {
	case call.Verb == inject.List && p == nil && e.Site == "" && isInformers(req):
		return t.feedCache(req, call, e)
	case call.Kind == "Lease" && !key.IsState() && p == nil:
		return t.renew(req, call, e)
	}

	a := in.callAction(p, trace.ClassCall, e)
	a.call, a.faults = call, faultsOf(call, req)
	if call.Verb&inject.Write != 0 {
		r.locked(func() { r.landBefore(e) })
	}
	move, err := r.park(req.Context(), a)
	if err != nil {
		return nil, err
	}
	r.busy.Add(1)
	defer r.done()
	ctx := withCause(req.Context(), e, p)
	r.cluster.catchUp(r.ctx, key)
	resp, err := t.send(req.WithContext(ctx), call, e, move)
	if call.Verb&inject.Write != 0 {
		r.cluster.catchUp(ctx, key)
	}
	r.locked(func() { r.recordReply(p, e, req, resp, err) })
	if in.crashAfter(move) {
		if err == nil {
			resp.Body.Close()
		}
		return nil, errCrashed
	}
	return resp, err
}

// isInformers tells an informer's list, which comes in pages or from a version, from a reconciler's.
func isInformers(req *http.Request) bool {
	query := req.URL.Query()
	return query.Has("resourceVersion") || query.Has("limit")
}

// noteRight records that the controller needed a right, and whether it was denied.
func (r *run) noteRight(call inject.Call, resp *http.Response) {
	right := trace.Right{Verb: call.Verb.String(), Group: call.Group, Resource: strings.TrimSuffix(call.Resource+"/"+call.Subresource, "/")}
	if call.Verb == inject.Apply {
		right.Verb = "patch"
	}
	denied := resp != nil && resp.StatusCode == http.StatusForbidden
	if denied { // quotas, webhooks and terminating namespaces forbid too
		body, _ := io.ReadAll(resp.Body) // the client reports a short one
		resp.Body.Close()
		resp.Body, denied = io.NopCloser(bytes.NewReader(body)), bytes.Contains(body, []byte("cannot "+right.Verb+" resource"))
	}
	r.locked(func() { r.rec.Rights[right] = r.rec.Rights[right] || denied && !r.disturbed() })
}

func faultsOf(call inject.Call, req *http.Request) []trace.Move {
	switch {
	case call.Verb&inject.Write == 0 || call.DryRun:
		return readFaults
	case call.Verb == inject.Update, call.Verb&(inject.Patch|inject.Apply) != 0 && bytes.Contains(bodyOf(req), []byte("resourceVersion\"")):
		return lockedFaults
	}
	return writeFaults
}

func bodyOf(req *http.Request) []byte {
	if req.GetBody == nil {
		return nil
	}
	body, err := req.GetBody()
	if err != nil {
		return nil
	}
	data, _ := io.ReadAll(body) // client-go's bodies are in memory
	return data
}

// send makes the call, with the fault that the scheduler or the scenario chose.
func (t *transport) send(req *http.Request, call inject.Call, e *trace.Entry, move trace.Move) (resp *http.Response, err error) {
	r := t.instance.run
	defer func() { r.noteRight(call, resp) }()
	switch move {
	case trace.Conflict:
		// Controllers may rely on the competing write's event to wake them, so it is a real write.
		r.cluster.touch(withCause(r.ctx, &trace.Entry{Role: trace.Harness}, nil), e.Key)
	case trace.LateWrite:
		r.locked(func() { t.storeLater(req, e) })
	}
	if fault, ok := replies[move]; ok {
		return fault.RoundTrip(call, req, t.next)
	}
	if injector := r.rules(); injector != nil {
		return injector.RoundTrip(call, req, t.next)
	}
	return t.next.RoundTrip(req)
}

func (r *run) rules() (injector *inject.Injector) {
	r.locked(func() { injector = r.injector })
	return injector
}

// storeLater proposes a write whose caller has given up on it. It outlives the instance.
func (t *transport) storeLater(req *http.Request, timedOut *trace.Entry) {
	r, body := t.instance.run, bodyOf(req)
	e := &trace.Entry{
		Role: trace.Controller, Actor: timedOut.Actor, Pass: timedOut.Pass, Site: timedOut.Site,
		Verb: timedOut.Verb, Key: timedOut.Key, Subresource: timedOut.Subresource, Text: "the write that timed out arrives now",
	}
	late := req.Clone(withCause(r.ctx, e, nil))
	late.Body = io.NopCloser(bytes.NewReader(body))
	r.propose(&action{
		offer: trace.Offer{Point: trace.Point{Name: "late " + e.Verb + " " + r.label(e.Key)}, Class: trace.ClassLateWrite, Lane: "API server"},
		entry: e, notBefore: time.Now().Add(lateWriteDelay),
		take: func(trace.Move) {
			r.busy.Add(1)
			go func() {
				defer r.done()
				resp, err := t.next.RoundTrip(late)
				if err == nil {
					resp.Body.Close()
				}
				r.cluster.catchUp(late.Context(), e.Key)
				r.locked(func() { e.Failure = failureOf(e.Verb, resp, err) })
			}()
		},
	})
}

// landBefore makes a late write land ahead of the next write to its object. Only another
// create may overtake it: undoing a newer write is more than any controller guards against.
func (r *run) landBefore(next *trace.Entry) {
	for _, a := range r.actions {
		if late := a.entry; a.offer.Class == trace.ClassLateWrite && late.Key == next.Key && (late.Verb != "create" || next.Verb != "create") {
			a.notBefore, a.due, a.urgent = time.Time{}, true, true
		}
	}
}

// crashAfter carries out that move, and reports whether it was the one chosen.
func (in *instance) crashAfter(move trace.Move) bool {
	if move == trace.CrashAfter {
		in.run.locked(func() { in.run.crash(in, "", "crashes") })
	}
	return move == trace.CrashAfter
}

func (r *run) recordReply(p *pass, e *trace.Entry, req *http.Request, resp *http.Response, err error) {
	if r.over {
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
	p.saw(e, r.find(e.Key, selector))
}

func failureOf(verb string, resp *http.Response, err error) string {
	switch {
	case err != nil:
		return err.Error()
	case resp.StatusCode < http.StatusBadRequest:
		return ""
	case resp.StatusCode == http.StatusConflict && verb == "create":
		return "AlreadyExists"
	case resp.StatusCode == http.StatusNotFound:
		return "NotFound"
	case resp.StatusCode == http.StatusUnprocessableEntity:
		return "Invalid"
	case resp.StatusCode == http.StatusGatewayTimeout:
		return "Timeout"
	}
	return http.StatusText(resp.StatusCode)
}

// renew makes a leader election's call. Those are ordered like all others, but are no part of the history.
func (t *transport) renew(req *http.Request, call inject.Call, e *trace.Entry) (*http.Response, error) {
	in, r := t.instance, t.instance.run
	a := in.callAction(nil, trace.ClassLease, e)
	a.call = call
	if _, err := r.park(req.Context(), a); err != nil {
		return nil, err
	}
	var move trace.Move
	r.locked(func() {
		if time.Now().Before(in.outageUntil) {
			move = trace.Timeout
		}
	})
	resp, err := t.send(req, call, e, move)
	r.locked(func() {
		if failure := failureOf(e.Verb, resp, err); failure == http.StatusText(http.StatusForbidden) {
			in.problems["its lease"] = errForbidden
		} else if failure == "" && call.Verb&inject.Write != 0 {
			delete(in.problems, "its lease")
			if r.leaders[e.Key] == nil && r.cfg.RealClock {
				r.stir()
			}
			r.leaders[e.Key] = in
		}
	})
	return resp, err
}

// point is the gate of the user's fakes of outside systems.
func (in *instance) point(ctx context.Context, call inject.Call, do func() error) error {
	r, p := in.run, in.passOf(ctx)
	e := &trace.Entry{Verb: call.Verb.String(), Key: trace.Key{Kind: call.Kind, Name: call.Name}, Site: callsite.Here()}
	a := in.callAction(p, trace.ClassCall, e)
	a.call, a.faults = call, pointFaults
	move, err := r.park(ctx, a)
	if err != nil {
		return err
	}
	ctx = withCause(ctx, e, p)
	if fault, ok := replies[move]; ok {
		err = fault.Do(ctx, call, do)
	} else if injector := r.rules(); injector != nil {
		err = injector.Do(ctx, call, do)
	} else {
		err = do()
	}
	if err != nil {
		r.locked(func() { e.Failure = err.Error() })
	}
	if in.crashAfter(move) {
		return errCrashed
	}
	return err
}
