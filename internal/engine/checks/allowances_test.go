package checks

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/testutil/tracetest"
)

// An allowanceCase has a run that only its allowance forgives, and one just beyond it that is not forgiven.
type allowanceCase struct {
	trial
	beyond story
}

func condition(status string) string {
	return "conditions: [{type: Running, status: '" + status + "'}]"
}

// twoSteps creates the Widget and resizes it, with or without a rest between.
func twoSteps(b *builder, rest bool) *builder {
	if created(b); rest {
		b.Rest()
	}
	return b.Step().Put(widget, "spec: {size: 2}").Reconcile(widget)
}

func valueCases() map[allowance]allowanceCase {
	ownKey := func(b *builder) { withChild("data: {" + random(b, "key") + ": a}")(b) }
	token := func(value, other string) story {
		return func(b *builder) {
			withChild("data: {token: " + value + ", other: " + other + "}")(b)
			b.Run().Renewed[tracetest.Key(child)] = []string{"data.token"}
		}
	}
	// The resize comes that long after the child is written, and leaves it with the time at that second.
	stamped := func(after time.Duration, second int) story {
		return func(b *builder) {
			stamp := func(second int) string { return fmt.Sprintf("data: {at: 'Tue, 05 Jan 09:0%d:0%d'}", b.N, second) }
			resized(created(b).Put(child, stamp(0), widget).Wait(after-tracetest.RestTime)).Put(child, stamp(second))
		}
	}
	deployment := func(fields string) story {
		return func(b *builder) {
			created(b).Put("Deployment d", "", widget).As("deployment").Put("Deployment d", fields)
		}
	}
	jump := func(status string) story {
		return func(b *builder) {
			twoSteps(b, false).Put(child, "data: {size: '1'}", widget).Put(widget,
				"spec: {size: 2}, status: {"+condition(status)+"}")
		}
	}
	reached := func(rest bool) story {
		return func(b *builder) {
			twoSteps(b, rest).Put(child, "data: {size: '2'}", widget).Put(widget,
				"spec: {size: 2}, status: {"+condition("True")+"}")
		}
	}
	volumes := func(rest bool, names ...string) story {
		return func(b *builder) {
			twoSteps(b, rest)
			for _, name := range names {
				b.Put("ConfigMap "+name, "", widget)
			}
		}
	}
	recreated := func(b *builder) {
		withChild("")(b)
		b.Rest().Step().Delete(widget).As(collector).Delete(child).Rest()
		withChild("")(b)
	}
	return map[allowance]allowanceCase{
		varyingValue: {
			trial{
				reference: func(b *builder) { withChild("data: {a: " + random(b, "a") + "}")(b) },
				run:       withChild("data: {a: another}"),
			}, withChild(""),
		},
		varyingKeys: {trial{reference: ownKey, run: ownKey}, withChild("spec: {extra: 1}")},
		generationCount: {
			trial{reference: withStatus("childGeneration: 1"), run: withStatus("childGeneration: 2")},
			withStatus("childGeneration: 1, children: 2"),
		},
		passingCondition: {
			trial{reference: withStatus("phase: Up"), run: withStatus(condition("True"),
				"phase: Up, "+condition("False"))}, withStatus("phase: Up, " + condition("False")),
		},
		standInState: {
			trial{reference: deployment("status: {replicas: 1}"), run: deployment("status: {replicas: 2}")},
			deployment("spec: {replicas: 2}"),
		},
		renewedValue: {trial{reference: token("a", "a"), run: token("b", "a")}, token("a", "b")},
		sameSecond: {
			trial{reference: stamped(2*time.Second, 2), run: stamped(200*time.Millisecond, 0)}, stamped(2*time.Second, 0),
		},
		missedStep: {
			trial{reference: volumes(true, "a", "b"), raced: volumes(false, "a"), run: volumes(false, "a")},
			volumes(false),
		},
		explainedRefusal: {
			trial{reference: reached(true), fresh: reached(false), raced: jump("False"), run: jump("False")},
			jump("True"),
		},
		adoptedByNamesake: {trial{reference: recreated, run: func(b *builder) {
			withChild("")(b)
			b.Rest().Step().Delete(widget)
			created(b).Adopt(child, widget)
		}}, func(b *builder) {
			withChild("")(b)
			b.Rest().Step().Delete(widget)
			created(b).Put(child, "data: {old: a}").Adopt(child, widget)
		}},
	}
}

func deletionCases() map[allowance]allowanceCase {
	pod := func(b *builder, n int) string { return fmt.Sprintf("Pod p-%d-%d", b.N, n) }
	onePod := func(b *builder) { created(b).Put(pod(b, 1), "", widget) }
	remade := func(named bool) story {
		return func(b *builder) {
			onePod(b)
			if b.Fault(trace.LostReply); named {
				b.Put(widget, "spec: {size: 1}, status: {pod: "+tracetest.Key(pod(b, 1)).Name+"}")
			}
			b.Return(0, errBroken).Reconcile(widget).Delete(pod(b, 1)).Put(pod(b, 2), "", widget).Put(widget,
				"spec: {size: 1}")
		}
	}
	const other = "Widget other"
	sharing := func(b *builder) {
		created(b).Put(child, "").Rest().Step().Put(other, "").Reconcile(other).Get(child).Rest().Step().Delete(widget).
			Reconcile(other).Get(child)
	}
	racing := func(by string) story {
		return func(b *builder) {
			created(b).Put(child, "").Rest().Step().Put(other, "").Step().Delete(widget).Reconcile(by).Delete(child).
				Reconcile(other).Put(child, "")
		}
	}
	return map[allowance]allowanceCase{
		surplusChild: {
			trial{reference: onePod, raced: func(b *builder) {
				onePod(b)
				b.Put(pod(b, 2), "", widget).As("kubelet").Delete(pod(b, 2))
			},
				run: func(b *builder) { onePod(b); b.Put(pod(b, 2), "", widget).Delete(pod(b, 1)) }},
			func(b *builder) { onePod(b); b.Delete(pod(b, 1)).Put(pod(b, 2), "", widget) },
		},
		halfMadeChild: {trial{reference: onePod, run: remade(false)}, remade(true)},
		racingCleanUp: {trial{reference: sharing, run: racing(widget)}, racing(other)},
	}
}

func leakCases() map[allowance]allowanceCase {
	deleted := func(orphans bool) story {
		return func(b *builder) { created(b).Put(child, "").Rest().Step().Delete(widget).Last().Orphans = orphans }
	}
	namedBy := func(fields string) story {
		return func(b *builder) {
			created(b).Put(child, "").Rest().Step().Put("Pod p", fields).Rest().Step().Delete(widget)
		}
	}
	bucket := func(last string) story {
		return func(b *builder) {
			created(b).Call("bucket", "live").Rest().Step().Delete(widget).Reconcile(widget).Call("bucket", last)
		}
	}
	return map[allowance]allowanceCase{
		orphaned:      {trial{run: deleted(true)}, deleted(false)},
		stillUsed:     {trial{run: namedBy("spec: {configMap: {name: c}}")}, namedBy("spec: {host: c}")},
		markedOutside: {trial{run: bucket("deleted")}, bucket("live")},
	}
}

func errorCases() map[allowance]allowanceCase {
	waiting := func(second error) story {
		return func(b *builder) {
			created(b).Return(0, errBroken).Rest().Step().Put("Secret s", "").Reconcile(widget).Return(0, second)
		}
	}
	expecting := func(name string) story {
		return func(b *builder) {
			created(b).Return(0, errBroken).
				Run().ExpectedErrors = []types.NamespacedName{{Namespace: "default", Name: name}}
		}
	}
	stopped := func(ended bool) story {
		return func(b *builder) { created(b).Fault(trace.Crash).Rest().Run().Rests[1].Ended = ended }
	}
	return map[allowance]allowanceCase{
		curedLater:    {trial{run: waiting(nil)}, waiting(errBroken)},
		expectedError: {trial{run: expecting("w")}, expecting("another")},
		legalEnd:      {trial{reference: withChild(""), run: stopped(true)}, stopped(false)},
		brokenReference: {trial{reference: func(b *builder) { created(b).Return(0, errBroken) }, run: withChild("")},
			func(b *builder) { created(b).Put(child, "", widget).Return(0, errBroken) }},
	}
}

func TestEachAllowanceForgivesItsCaseAndNoMore(t *testing.T) {
	tested := map[allowance]bool{}
	for _, cases := range []map[allowance]allowanceCase{valueCases(), deletionCases(), leakCases(), errorCases()} {
		for name, c := range cases {
			tested[name] = true
			t.Run(string(name), func(t *testing.T) {
				if got := c.verdict(); got != "" {
					t.Errorf("its case is not forgiven: %s", got)
				}
				withheld = name
				got := c.verdict()
				if withheld = ""; got == "" {
					t.Error("its case passes without it")
				}
				if c.run = c.beyond; !strings.HasPrefix(c.verdict(), "fails") {
					t.Errorf("the case beyond it does not fail: %s", c.verdict())
				}
			})
		}
	}
	source, err := os.ReadFile("allowances.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, declared := range regexp.MustCompile(`allowance = "(.*)"`).FindAllSubmatch(source, -1) {
		if !tested[allowance(declared[1])] {
			t.Errorf("the allowance %s has no case", declared[1])
		}
	}
}
