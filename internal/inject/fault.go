package inject

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Kind is a sort of thing that goes wrong.
type Kind string

// The kinds of fault. Package faults says what each one is.
const (
	Conflict        Kind = "conflict"
	CompetingWrite  Kind = "competing-write"
	Timeout         Kind = "timeout"
	EtcdTimeout     Kind = "etcd-timeout"
	Deadline        Kind = "deadline"
	ConnectionReset Kind = "connection-reset"
	ServerError     Kind = "server-error"
	Throttled       Kind = "throttled"
	Unavailable     Kind = "unavailable"
	Forbidden       Kind = "forbidden"
	QuotaExceeded   Kind = "quota-exceeded"
	WebhookDown     Kind = "webhook-down"
	NotFound        Kind = "not-found"
	AlreadyExists   Kind = "already-exists"
	CustomError     Kind = "error"
	StaleRead       Kind = "stale-read"
	Latency         Kind = "latency"
	Before          Kind = "before"
	After           Kind = "after"
	Hold            Kind = "hold"
	WatchLag        Kind = "watch-lag"
	WatchClosed     Kind = "watch-closed"
	WatchExpired    Kind = "watch-expired"
)

// Outcome is what became of a write whose reply was lost.
type Outcome string

// The outcomes, as they end a fault's name.
const (
	NotStored   Outcome = ""
	Stored      Outcome = "-stored"
	StoredLater Outcome = "-stored-later"
)

// defaultDelay is the delay of a fault that [Named] returns, if it takes one.
const defaultDelay = time.Second

// Fault is a named thing that goes wrong.
type Fault struct {
	Kind    Kind
	Outcome Outcome
	// Delay is the latency, the lag, the Retry-After, or how much later a write is stored.
	Delay time.Duration
	// Patch is the JSON merge patch of a competing write. If empty, the write
	// changes only the resourceVersion.
	Patch string
	// Err is the error of CustomError.
	Err error
	// Func is the function of Before and After.
	Func func(context.Context, Request)
	// Gate is the gate of Hold.
	Gate *Gate
}

type behaviour struct {
	verbs Verb
	act   func(ctx context.Context, f Fault, p *passage, next func() error) error
	// passes: the call goes on, so other faults can act on it too.
	passes bool
	// uncertain: the caller cannot tell whether the write was stored.
	uncertain bool
	// events: it acts on the events of a watch, and not on opening one.
	events bool
	delays bool
}

const everything = Any | Outside

var kinds map[Kind]behaviour

// The table is filled here because its functions look things up in it.
func init() {
	kinds = map[Kind]behaviour{
		Conflict:        {verbs: Write | Outside, act: failWith(conflictError)},
		CompetingWrite:  {verbs: Update | Patch | Apply | Delete, act: compete, passes: true},
		Timeout:         {verbs: everything, act: failWith(timeoutError), uncertain: true},
		EtcdTimeout:     {verbs: everything, act: failWith(etcdTimeoutError), uncertain: true},
		Deadline:        {verbs: everything, act: failWith(deadlineError), uncertain: true},
		ConnectionReset: {verbs: everything, act: failWith(resetError), uncertain: true},
		ServerError:     {verbs: everything, act: failWith(serverError), uncertain: true},
		Throttled:       {verbs: everything, act: failWith(throttledError), delays: true},
		Unavailable:     {verbs: everything, act: failWith(unavailableError)},
		Forbidden:       {verbs: everything, act: failWith(forbiddenError)},
		QuotaExceeded:   {verbs: Create | Update | Patch | Apply | Outside, act: failWith(quotaError)},
		WebhookDown:     {verbs: Write, act: failWith(webhookError)},
		NotFound:        {verbs: everything, act: failWith(notFoundError)},
		AlreadyExists:   {verbs: Create | Outside, act: failWith(alreadyExistsError)},
		CustomError: {
			verbs: everything, act: failWith(func(f Fault, _ Call) error { return f.Err }), uncertain: true,
		},
		StaleRead:    {verbs: Get | List, act: serveStale},
		Latency:      {verbs: everything, act: delay, passes: true, delays: true},
		Before:       {verbs: everything, act: runBefore, passes: true},
		After:        {verbs: everything, act: runAfter, passes: true},
		Hold:         {verbs: everything, act: hold, passes: true},
		WatchLag:     {verbs: Watch, act: pass, events: true, passes: true, delays: true},
		WatchClosed:  {verbs: Watch, act: pass, events: true},
		WatchExpired: {verbs: Watch, act: pass, events: true},
	}
}

// Named returns the fault with the given [Fault.Name], if it needs no Go value.
func Named(name string) (Fault, bool) {
	f := Fault{Kind: Kind(name)}
	for _, outcome := range []Outcome{Stored, StoredLater} {
		if kind, ok := strings.CutSuffix(name, string(outcome)); ok {
			f = Fault{Kind: Kind(kind), Outcome: outcome}
		}
	}
	if kinds[f.Kind].delays || f.Outcome == StoredLater {
		f.Delay = defaultDelay
	}
	return f, f.validate() == nil
}

// Names lists what [Named] accepts, in order.
func Names() []string {
	var names []string
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		for _, outcome := range []Outcome{NotStored, Stored, StoredLater} {
			if f, ok := Named(string(kind) + string(outcome)); ok {
				names = append(names, f.Name())
			}
		}
	}
	return names
}

// Name is the kind followed by the outcome, as in "timeout-stored".
func (f Fault) Name() string { return string(f.Kind) + string(f.Outcome) }

// Verbs are the calls that the fault can happen on.
func (f Fault) Verbs() Verb {
	if f.Outcome != NotStored {
		return kinds[f.Kind].verbs &^ Read
	}
	return kinds[f.Kind].verbs
}

func (f Fault) validate() error {
	b, ok := kinds[f.Kind]
	switch {
	case !ok:
		return fmt.Errorf("unknown fault %q", f.Kind)
	case f.Outcome != NotStored && !b.uncertain:
		return fmt.Errorf("a write that gets %s is never stored", f.Kind)
	case f.Delay < 0:
		return errors.New("the delay is negative")
	case f.Patch != "" && json.Unmarshal([]byte(f.Patch), new(map[string]any)) != nil:
		return errors.New("the patch is not a JSON object")
	case f.Kind == CustomError && f.Err == nil:
		return errors.New("the error is nil")
	case (f.Kind == Before || f.Kind == After) && f.Func == nil:
		return errors.New("the function is nil")
	case f.Kind == Hold && f.Gate == nil:
		return errors.New("the gate is nil")
	}
	return nil
}

// failWith makes a fault that gives the caller an error, whatever becomes of the write.
func failWith(makeError func(Fault, Call) error) func(context.Context, Fault, *passage, func() error) error {
	return func(ctx context.Context, f Fault, p *passage, _ func() error) error {
		if f.Outcome != NotStored {
			send, err := p.exchange.detach()
			if err != nil {
				return err
			}
			// The reply is lost, whatever it says.
			if f.Outcome == Stored {
				_ = send(ctx)
			} else {
				p.later(ctx, f.Delay, send)
			}
		}
		return makeError(f, p.call)
	}
}
