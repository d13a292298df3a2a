package engine

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// failingWrites makes every write fail, but for leases and the given kind.
func failingWrites(but string) story.Draft {
	return story.Inject(faults.On(faults.Write, nil).Where(func(r faults.Request) bool { return r.Kind != "Lease" && r.Kind != but }).ServerError().Optional())
}

// observedGeneration holds the status to naming the latest generation at rest, and to not calling it ready before it is applied.
func (c *catalogue) observedGeneration() Result {
	return c.afterCreation(func(*session) Result {
		run := c.reference.Run
		subject := c.subject(run)
		if len(observed(leaves.Of(run.Rests[len(run.Rests)-1].Objects[subject], nil))) == 0 {
			return inapplicable("the status has no observedGeneration")
		}
		steps := []story.Draft{story.Create(c.object)}
		for _, update := range c.updates {
			steps = append(steps, failingWrites(subject.Kind), update, story.Heal())
		}
		return c.once(func(run *trace.Run, found []trace.Violation) []trace.Violation {
			key, from := c.subject(run), 0
			for _, rest := range run.Rests {
				failed := slices.ContainsFunc(run.History[from:rest.Entries], func(e *trace.Entry) bool { return len(e.Injected) > 0 })
				from = rest.Entries
				if obj := rest.Objects[key]; obj != nil && len(found) == 0 && (failed || !rest.Disturbed) {
					if lie := dishonesty(obj, rest.Disturbed); lie != "" {
						found = append(found, trace.Violation{Check: trace.Expect, Harm: trace.Wrong, Key: key, Entries: rest.Entries, Message: key.String() + " " + lie})
					}
				}
			}
			return found
		}, steps...)
	})
}

// observed returns the paths that say which generation the status is about, the most telling one first.
func observed(fields leaves.Map) []string {
	return slices.DeleteFunc([]string{
		"status.conditions[Ready].observedGeneration", "status.conditions[Available].observedGeneration", "status.observedGeneration",
	}, func(path string) bool { return fields[path] == "" })
}

func dishonesty(obj client.Object, childWritesFail bool) string {
	fields, generation := leaves.Of(obj, nil), strconv.FormatInt(obj.GetGeneration(), 10)
	paths := observed(fields)
	if !childWritesFail {
		for _, path := range paths {
			if fields[path] != generation {
				return fmt.Sprintf("rests at generation %s with %s at %s", generation, path, fields[path])
			}
		}
		return ""
	}
	ready := fields["status.conditions[Ready].status"] == `"True"` ||
		fields["status.conditions[Ready].status"] == "" && fields["status.conditions[Available].status"] == `"True"`
	if ready && len(paths) > 0 && fields[paths[0]] == generation {
		return fmt.Sprintf("claims to be ready at generation %s, while the writes that would apply it fail", generation)
	}
	return ""
}

// A write that fails hastyRetries times in a row, each within hastyGap of the last, is not backing off.
const (
	hastyRetries = 12
	hastyGap     = 50 * time.Millisecond
)

func (c *catalogue) backoff() Result {
	return c.afterCreation(func(*session) Result {
		return c.once(func(run *trace.Run, found []trace.Violation) []trace.Violation {
			streaks, latest := map[string]int{}, map[string]time.Duration{}
			for i, e := range run.History {
				call := e.Verb + " " + e.Key.String()
				if len(e.Injected) == 0 {
					continue
				}
				if e.At-latest[call] > hastyGap {
					streaks[call] = 0
				}
				latest[call] = e.At
				if streaks[call]++; streaks[call] == hastyRetries {
					return []trace.Violation{{
						Check: trace.Converges, Key: e.Key, Entries: i + 1, Harm: trace.Stuck, Culprit: e,
						Message: fmt.Sprintf("a failing %s is retried %d times with no back-off", call, hastyRetries),
					}}
				}
			}
			return withoutErrors(run, found)
		}, failingWrites(""), story.Create(c.object), story.Heal())
	})
}
