package checks

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/testutil/tracetest"
)

type (
	builder = tracetest.Builder
	story   = func(*builder)
)

const widget, child = "Widget w", "ConfigMap c"

var errBroken = errors.New("broken")

// created is the first step of most stories, and the start of its reconcile.
func created(b *builder) *builder { return b.Step().Put(widget, "spec: {size: 1}").Reconcile(widget) }

// resized is a second step, after a rest.
func resized(b *builder) *builder {
	return b.Rest().Step().Put(widget, "spec: {size: 2}").Reconcile(widget)
}

func withChild(fields string) story {
	return func(b *builder) { created(b).Put(child, fields, widget) }
}

func withStatus(versions ...string) story {
	return func(b *builder) {
		created(b)
		for _, status := range versions {
			b.Put(widget, "metadata: {generation: 2}, spec: {size: 1}, status: {"+status+"}")
		}
	}
}

// random is a value that differs from run to run.
func random(b *builder, name string) string { return fmt.Sprintf("%s-value-%d", name, b.N) }

// A trial is a run, and the stories of its references. With no reference the run is judged by itself.
type trial struct{ reference, raced, fresh, run story }

// verdict gives one line for each violation, as in "fails no-leaks leaked: ...".
func (c trial) verdict() string {
	keep := func(found []trace.Violation) []trace.Violation { return found }
	run := tracetest.Build(7, c.run)
	var names Names
	var refs *References
	if c.reference != nil {
		one, two := tracetest.Build(0, c.reference), tracetest.Build(1, c.reference)
		names = LearnNames(one, two)
		var raced []*Outcome
		if c.raced != nil {
			raced = append(raced, Digest(tracetest.Build(2, c.raced), names))
		}
		if refs = NewReferences([]*Outcome{Digest(one, names), Digest(two, names)}, raced...); c.fresh != nil {
			refs.AddFresh(run.Rests[len(run.Rests)-1].Steps, Digest(tracetest.Build(3, c.fresh), names))
		}
	}
	var lines []string
	for _, v := range Verdict(Digest(run, names), refs, keep) {
		lines = append(lines, fmt.Sprintf("%s %s %s: %s",
			map[bool]string{true: "advises", false: "fails"}[v.Advice], v.Check, v.Harm, v.Message))
	}
	return strings.Join(lines, "\n")
}

func TestEachCheckFindsItsHarm(t *testing.T) {
	password := func(b *builder) *builder { return created(b).Put(child, "data: {key: "+random(b, "first")+"}", widget) }
	overwrite := func(b *builder) { b.Put(child, "data: {key: "+random(b, "second")+"}") }
	copied := func(original string) story {
		return func(b *builder) {
			password(b).Put("ConfigMap copy", "data: {url: 'db://"+random(b, original)+"@host'}", widget)
		}
	}
	instances := func(n int) story {
		return func(b *builder) {
			for created(b); n > 0; n-- {
				b.Call(random(b, fmt.Sprint("id", n)), "running")
			}
		}
	}
	generated := func(b *builder, n int) string { return fmt.Sprintf("Pod p-%d-%d", b.N, n) }
	onePod := func(b *builder) { created(b).Put(generated(b, 1), "", widget) }
	twoPods := func(staleReads int, cleanUp bool) story {
		return func(b *builder) {
			onePod(b)
			for range staleReads {
				b.Get("Pod unseen").Last().Stale = "misses it"
			}
			if b.Put(generated(b, 2), "", widget); cleanUp {
				b.Delete(generated(b, 2))
			}
		}
	}
	teardown := func(children int) story {
		return func(b *builder) {
			created(b)
			for i := range children {
				b.Put(fmt.Sprint(child, i), "", widget)
			}
			b.Rest().Step().Delete(widget, metav1.FinalizerDeleteDependents)
			for i := range 3 {
				name := fmt.Sprint(child, i%children)
				b.As(collector).Delete(name).Reconcile(widget).Put(name, "", widget)
			}
		}
	}
	for name, c := range map[string]struct {
		trial
		want string
	}{
		"the same run": {trial{reference: withChild("data: {a: b}"), run: withChild("data: {a: b}")}, ""},
		"a wrong field": {trial{reference: withChild("data: {a: b}"), run: withChild("data: {a: c}")},
			"fails same-outcome wrong: ConfigMap default/c is left with the wrong data.a"},
		"a missing child": {
			trial{reference: withChild(""), run: func(b *builder) { created(b) }},
			"fails same-outcome lost: ConfigMap default/c is missing",
		},
		"an annotation left over": {
			trial{reference: withChild(""), run: withChild("metadata: {annotations: {a: b}}")},
			"advises same-outcome cosmetic",
		},
		"another message": {
			trial{reference: withStatus("message: a"), run: withStatus("message: b")}, "advises same-outcome cosmetic",
		},
		"a stale observedGeneration": {trial{
			reference: withStatus("observedGeneration: 2"), run: withStatus("observedGeneration: 1"),
		},
			"fails same-outcome wrong: Widget default/w is left with the wrong status.observedGeneration"},
		"a lasting duplicate": {
			trial{reference: onePod, run: twoPods(0, false)},
			"fails no-duplicates duplicated: Widget default/w has 2 Pods",
		},
		"a duplicate that a missing sibling makes up for": {
			trial{
				reference: func(b *builder) {
					onePod(b)
					b.Put(generated(b, 2), "metadata: {labels: {role: worker}}", widget)
				},
				run: twoPods(0, false),
			},
			"fails no-duplicates duplicated: Widget default/w has 2 Pods",
		},
		"a passing duplicate": {
			trial{reference: onePod, run: twoPods(1, true)},
			"advises no-duplicates duplicated: for a while there are 2 Pods",
		},
		"a duplicate after reads that show the first": {
			trial{reference: onePod, run: func(b *builder) {
				onePod(b)
				for range 5 {
					b.Get(generated(b, 1)).Last().Stale = "shows an old version"
				}
				b.Put(generated(b, 2), "", widget).Delete(generated(b, 2))
			}},
			"advises no-duplicates duplicated: for a while there are 2 Pods",
		},
		"a duplicate that lands late": {
			trial{reference: onePod, run: func(b *builder) {
				twoPods(5, false)(b)
				b.Last().Late = true
				b.Delete(generated(b, 2))
			}},
			"advises no-duplicates duplicated: for a while there are 2 Pods",
		},
		"a duplicate after a long wait": {
			trial{reference: onePod, run: twoPods(5, true)},
			"fails no-duplicates duplicated: for a while there are 2 Pods",
		},
		"a password overwritten unread": {trial{
			reference: func(b *builder) { password(b) },
			run:       func(b *builder) { overwrite(password(b).Reconcile(widget)) },
		},
			"fails same-outcome lost: the generated value in data.key"},
		"a password replaced before any use": {trial{
			reference: func(b *builder) { password(b) }, run: func(b *builder) { overwrite(password(b).Get(child)) },
		},
			"advises same-outcome lost: the generated value in data.key"},
		"a certificate that is not reissued": {trial{
			reference: func(b *builder) { overwrite(resized(password(b))) },
			run:       func(b *builder) { resized(password(b)) },
		},
			"fails same-outcome wrong: ConfigMap default/c keeps its old data.key"},
		"copies that agree": {trial{reference: copied("first"), run: copied("first")}, ""},
		"copies that disagree": {
			trial{reference: copied("first"), run: copied("other")},
			"fails same-outcome wrong: data.url of ConfigMap default/copy disagrees with data.key",
		},
		"one cloud instance": {trial{reference: instances(1), run: instances(1)}, ""},
		"two cloud instances": {
			trial{reference: instances(1), run: instances(2)}, "fails same-outcome duplicated: Outside has 2 items",
		},
		"a leak from outside any reconcile": {trial{
			run: func(b *builder) { created(b).As("").Put(child, "").Rest().Step().Delete(widget) },
		},
			"fails no-leaks leaked: ConfigMap default/c"},
		"what a process makes at its start": {
			trial{run: func(b *builder) { created(b.As("").Put(child, "").Rest()).Rest().Step().Delete(widget) }}, "",
		},
		"a stuck finalizer": {trial{run: func(b *builder) {
			created(b).Put(widget, "metadata: {finalizers: [ours]}").Rest().Step().Delete(widget, "ours")
		}}, "fails finalizes stuck"},
		"an error that only a final delete ends": {trial{
			run: func(b *builder) { created(b).Return(0, errBroken).Rest().Step().Delete(widget).Reconcile(widget) },
		},
			"fails converges stuck: widget keeps failing"},
		"an error after the object was well": {
			trial{run: func(b *builder) { resized(created(b)).Return(0, errBroken) }}, "advises converges stuck",
		},
		"a refusal after the object was well": {trial{
			run: func(b *builder) { resized(created(b)).Try("create", child, errBroken) },
		},
			"fails converges stuck: widget rests with a refused create"},
		"a refusal outside any reconcile": {trial{
			run: func(b *builder) { created(b).As("").Try("create", child, errBroken).Rest().Step().Delete(widget) },
		},
			"fails converges stuck: controller rests with a refused create"},
		"a refusal that is made up for": {
			trial{run: func(b *builder) { created(b).As("").Try("create", child, errBroken).Put(child, "", widget) }}, "",
		},
		"a hot timer": {
			trial{run: func(b *builder) { created(b).Try("update", widget, nil).Return(10*time.Millisecond, nil) }},
			"fails converges stuck: a hot loop",
		},
		"a slow timer": {
			trial{run: func(b *builder) { created(b).Try("update", widget, nil).Return(time.Second, nil) }}, "",
		},
		"a hot goroutine": {trial{run: func(b *builder) {
			for range hotWrites {
				b.As("").Try("update", widget, nil)
			}
		}}, "fails converges stuck: a hot loop"},
		"many children replaced under a terminating owner": {
			trial{run: teardown(3)},
			"fails converges stuck: the controller has seen that Widget default/w is terminating",
		},
		"one child replaced under a terminating owner": {trial{run: teardown(1)}, "advises converges stuck"},
		"a restart that repairs": {trial{run: func(b *builder) {
			created(b).Probe(trace.ProbeRestart, func() { b.Reconcile(widget).Put(child, "", widget) })
		}}, "fails idempotent lost: at rest, a restart creates ConfigMap default/c"},
		"a status that flaps at a restart": {trial{run: func(b *builder) {
			created(b).Put(widget, "status: {phase: Up}").Probe(trace.ProbeRestart, func() {
				b.Reconcile(widget).Put(widget, "status: {phase: Down}").Put(widget, "status: {phase: Up}")
			})
		}}, "advises idempotent wrong: at rest, a restart changes Widget default/w at controller.go:7, and later changes it back"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := c.verdict(); !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
				t.Errorf("want %q, got %q", c.want, got)
			}
		})
	}
}

func TestKindsThatShareAGeneratedNameArePairedInAnyOrder(t *testing.T) {
	making := func(kinds ...string) story {
		return func(b *builder) {
			created(b)
			for _, kind := range kinds {
				b.Put(fmt.Sprint(kind, " shared-", b.N), "", widget)
			}
			b.Put(widget, fmt.Sprintf("status: {name: shared-%d}", b.N))
		}
	}
	if got := (trial{
		reference: making("ConfigMap", "Service"), run: making("Service", "ConfigMap"),
	}).verdict(); got != "" {
		t.Error(got)
	}
}
