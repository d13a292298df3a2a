// Package tracetest builds the records of runs by hand, for the table tests of the checks, the search and the report.
package tracetest

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A Builder appends to the history of a run. Objects are named as in "ConfigMap a", and lie in the namespace "default".
// Fields are YAML without the outer braces, as in "data: {size: '1'}".
type Builder struct {
	// N numbers the run, for values that must differ between runs.
	N int

	run     trace.Run
	live    map[trace.Key]client.Object
	outside map[string]string
	latest  map[types.NamespacedName]*trace.Pass
	// actor is what the next entries have in common.
	actor       trace.Entry
	steps, uids int
	now         time.Duration
}

// Build returns the run that the story makes. It rests before its first step, and at its end.
func Build(n int, story func(*Builder)) *trace.Run {
	b := &Builder{N: n, live: map[trace.Key]client.Object{}, latest: map[types.NamespacedName]*trace.Pass{}}
	b.run.Plan.Seed, b.run.Renewed = uint64(n+1), map[trace.Key][]string{}
	story(b)
	if len(b.run.Rests) == 0 || b.run.Rests[len(b.run.Rests)-1].Probed < len(b.run.History) {
		b.Rest()
	}
	b.run.Rests[len(b.run.Rests)-1].Final = true
	return &b.run
}

// Run returns the record so far, for a story to edit.
func (b *Builder) Run() *trace.Run { return &b.run }

// Last returns the latest entry, for a story to edit.
func (b *Builder) Last() *trace.Entry { return b.run.History[len(b.run.History)-1] }

// Key returns the key of an object.
func Key(object string) trace.Key {
	kind, name, _ := strings.Cut(object, " ")
	return trace.Key{Kind: kind, Namespace: "default", Name: name}
}

func (b *Builder) add(verb string, key trace.Key) *trace.Entry {
	e := b.actor
	b.now += time.Millisecond
	e.Verb, e.Key, e.Steps, e.At = verb, key, b.steps, b.now
	b.run.History = append(b.run.History, &e)
	return &e
}

// Wait lets time pass.
func (b *Builder) Wait(d time.Duration) *Builder {
	b.now += d
	return b
}

// Step makes the next write a step of the user's.
func (b *Builder) Step() *Builder {
	b.end()
	if len(b.run.History) == 0 {
		b.Rest()
	}
	if b.Last().Verb != trace.VerbRest && !b.Last().Probing {
		b.run.Raced = append(b.run.Raced, b.steps)
	}
	b.steps, b.actor = b.steps+1, trace.Entry{Role: trace.User, Actor: "user"}
	return b
}

// Reconcile starts a reconcile of an object, and reads that.
func (b *Builder) Reconcile(object string) *Builder {
	b.end()
	key := Key(object)
	p := &trace.Pass{Controller: "widget", Request: types.NamespacedName{Namespace: key.Namespace, Name: key.Name}}
	p.Subject = trace.Object{Key: key, Object: b.live[key]}
	b.actor = trace.Entry{Role: trace.Controller, Actor: "widget", Pass: p, Probing: b.actor.Probing}
	b.add(trace.VerbReconcile, trace.Key{})
	return b.In("reconcile").Get(object)
}

// In gives the next calls a function of the controller's.
func (b *Builder) In(function string) *Builder {
	b.actor.Site, b.actor.Callers = "controller.go:7", []callsite.Frame{
		{Function: "app." + function, File: "/app/controller.go", Line: 7},
	}
	return b
}

// As makes the next writes those of a built-in controller, or with "" of the controller outside any reconcile.
func (b *Builder) As(builtin string) *Builder {
	b.end()
	if b.actor = (trace.Entry{Role: trace.Builtin, Actor: builtin}); builtin == "" {
		b.actor = trace.Entry{Role: trace.Controller, Actor: "controller"}
	}
	return b
}

// Return ends the reconcile. One that is not ended so returns nil.
func (b *Builder) Return(requeue time.Duration, err error) *Builder {
	b.actor.Pass.Requeue, b.actor.Pass.Err = requeue, err
	b.end()
	return b
}

func (b *Builder) end() {
	if p := b.actor.Pass; p != nil && !p.Done {
		p.Done, b.latest[p.Request] = true, p
		if e := b.add(trace.VerbReturn, trace.Key{}); p.Err != nil {
			e.Failure = p.Err.Error()
		}
	}
}

// Fault marks the latest entry with a move, and adds that to the plan.
func (b *Builder) Fault(move trace.Move) *Builder {
	b.Last().Moves = append(b.Last().Moves, move)
	b.run.Plan.Choices = append(b.run.Plan.Choices,
		trace.Choice{Do: move, Point: trace.Point{After: b.steps, Name: b.Last().Verb + " " + b.Last().Key.String()}})
	return b
}

// Get reads an object.
func (b *Builder) Get(object string) *Builder {
	if e := b.add("get", Key(object)); b.live[e.Key] != nil {
		e.Seen = []trace.Object{{Key: e.Key, Object: b.live[e.Key]}}
	}
	return b
}

// Put creates an object or replaces its fields. A new one is controlled by the owner, if one is named.
func (b *Builder) Put(object, fields string, owner ...string) *Builder {
	key, obj := Key(object), &unstructured.Unstructured{}
	data, err := yaml.YAMLToJSON([]byte("{apiVersion: v1, kind: " + key.Kind + ", " + fields + "}"))
	if err == nil {
		err = json.Unmarshal(data, obj)
	}
	if err != nil {
		panic(err)
	}
	obj.SetNamespace(key.Namespace)
	obj.SetName(key.Name)
	if old := b.live[key]; old != nil {
		obj.SetUID(old.GetUID())
		obj.SetOwnerReferences(old.GetOwnerReferences())
		return b.write("update", key, obj)
	}
	b.uids++
	obj.SetUID(types.UID(fmt.Sprintf("uid-%d-%d", b.N, b.uids)))
	for _, name := range owner {
		o := Key(name)
		obj.SetOwnerReferences([]metav1.OwnerReference{
			{Kind: o.Kind, Name: o.Name, UID: b.live[o].GetUID(), Controller: new(true)},
		})
	}
	return b.write("create", key, obj)
}

// Delete removes an object, or with finalizers leaves it terminating.
func (b *Builder) Delete(object string, finalizers ...string) *Builder {
	key := Key(object)
	if len(finalizers) == 0 {
		return b.write("delete", key, nil)
	}
	obj := b.live[key].DeepCopyObject().(client.Object)
	obj.SetFinalizers(finalizers)
	obj.SetDeletionTimestamp(&metav1.Time{Time: time.Unix(1, 0)})
	return b.write("delete", key, obj)
}

// Adopt points an object's owner reference at the object that now has the owner's name.
func (b *Builder) Adopt(object, owner string) *Builder {
	obj := b.live[Key(object)].DeepCopyObject().(client.Object)
	refs := obj.GetOwnerReferences()
	refs[0].UID = b.live[Key(owner)].GetUID()
	obj.SetOwnerReferences(refs)
	return b.write("update", Key(object), obj)
}

// Try makes a write that changes nothing. If refusal is not nil, the server refuses it so.
func (b *Builder) Try(verb, object string, refusal error) *Builder {
	if e := b.add(verb, Key(object)); refusal != nil {
		if e.Refusal, e.Failure = refusal, refusal.Error(); e.Pass != nil {
			e.Pass.Refused, e.Pass.Err = e, refusal
		}
	}
	return b
}

func (b *Builder) write(verb string, key trace.Key, obj client.Object) *Builder {
	e := b.add(verb, key)
	if e.Changes = []trace.Change{{Key: key, Old: b.live[key], New: obj}}; e.Role == trace.User {
		e.Verb, e.Text = trace.VerbStep, verb+" "+key.String()
	}
	if b.live[key] = obj; obj == nil {
		delete(b.live, key)
	}
	return b
}

// Call calls a fake of an outside system, which then holds the value under the name, or with "" nothing.
func (b *Builder) Call(name, value string) *Builder {
	b.add(trace.VerbCall, trace.Key{Kind: "Put", Name: name})
	if b.outside == nil {
		b.outside = map[string]string{}
		for _, rest := range b.run.Rests {
			rest.Outside = map[string]string{}
		}
	}
	if b.outside[name] = value; value == "" {
		delete(b.outside, name)
	}
	return b
}

// RestTime is how long a rest takes.
const RestTime = 20 * time.Minute

// Rest brings the run to rest.
func (b *Builder) Rest() *Builder {
	b.end()
	b.actor = trace.Entry{Role: trace.Harness}
	b.Wait(RestTime).add(trace.VerbRest, trace.Key{})
	n := len(b.run.History)
	rest := &trace.Rest{
		Steps: b.steps, At: b.now, Entries: n, Probed: n, Objects: maps.Clone(b.live), Outside: maps.Clone(b.outside),
	}
	for _, p := range b.latest {
		if p.Err != nil {
			rest.Failing = append(rest.Failing, p)
		} else if p.Requeue > 0 {
			rest.Polling = append(rest.Polling, p)
		}
	}
	b.run.Rests = append(b.run.Rests, rest)
	return b
}

// Probe rests, and then probes. The story says what happens meanwhile.
func (b *Builder) Probe(probe trace.Probe, story func()) *Builder {
	b.Rest()
	b.run.Plan.Probe, b.actor.Probing = probe, true
	b.add(trace.VerbProbe, trace.Key{})
	story()
	b.end()
	b.run.Rests[len(b.run.Rests)-1].Probed = len(b.run.History)
	return b
}
