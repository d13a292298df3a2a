package search

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/findings"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/testutil/tracetest"
)

// A model stands in for the scheduler. After each step its controller makes one child of each kind, and polls idly.
type model struct {
	steps, polls int
	// loses reports whether the child of a kind is never made, given the moves made since the step.
	loses func(kind string, made map[string]trace.Move) bool
	// forgets, if not 0, is the run from which the controller does nothing.
	forgets int
	runs    int
}

var kinds = []string{"ConfigMap", "Secret", "Service"}

func (*model) Traits() trace.Traits { return trace.Traits{Exact: true} }

func (m *model) Run(req story.Request) *trace.Run {
	m.runs++
	strategy := req.Strategy
	if strategy == nil {
		strategy = trace.Follow(req.Plan.Choices)
	}
	var choices []trace.Choice
	run := tracetest.Build(int(req.Plan.Seed%1000), func(b *tracetest.Builder) {
		for step := 1; step <= m.steps; step++ {
			owner, made, counts := fmt.Sprint("Widget w", step), map[string]trace.Move{}, map[string]int{}
			offer := func(name string) {
				o := &trace.Offer{
					Point: trace.Point{After: step, Name: name, Skip: counts[name]},
					Class: trace.ClassCall, Entry: b.Last(),
					Moves: []trace.Move{trace.ServerError, trace.CrashAfter, trace.Throttled},
				}
				counts[name]++
				b.Run().Offers = append(b.Run().Offers, o)
				if c, ok := strategy.Choose(o); ok {
					b.Fault(c.Do)
					made[name], choices = c.Do, append(choices, trace.Choice{Do: c.Do, Point: o.Point})
				}
			}
			b.Step().Put(owner, "").Reconcile(owner)
			for _, kind := range kinds {
				e := b.In("make"+kind).Try("create", fmt.Sprint(kind, " c", step), nil).Last()
				if offer(kind); (m.loses == nil || !m.loses(kind, made)) && (m.forgets == 0 || m.runs < m.forgets) {
					b.Put(fmt.Sprint(kind, " c", step), "", owner)
					e.Changes, b.Last().Changes = b.Last().Changes, nil
				}
			}
			for range m.polls {
				b.In("poll").Get("Node n")
				offer("poll")
			}
			b.Rest()
		}
	})
	run.Plan, run.Plan.Choices = req.Plan, choices
	return run
}

func (m model) explorer() *Explorer {
	return New(&m, Scenario{Steps: make([]story.Step, m.steps)})
}

// twoBugs swallows an error on the ConfigMap, and loses the Service after a crash there that
// follows an error on the Secret.
func twoBugs(kind string, made map[string]trace.Move) bool {
	return kind == "ConfigMap" && made[kind].Family() == trace.Errors && made[kind] != "" ||
		kind == "Service" && made[kind] == trace.CrashAfter && made["Secret"] == trace.ServerError
}

func describeOutcome(o Outcome) string {
	var lines []string
	for _, f := range o.Findings {
		lines = append(lines, fmt.Sprint(f.Causes[0].Kind, " ", len(f.Run.Plan.Choices), " ", f.Provocations()))
	}
	if o.Stopped != nil {
		lines = append(lines, o.Stopped.Err.Error())
	}
	return strings.Join(lines, "\n")
}

const (
	firstBug  = "ConfigMap 1 [an error on create ConfigMap in app.makeConfigMap]"
	secondBug = "Service 2 [an error on create Secret in app.makeSecret a crash]"
)

func TestASearchReportsEachCauseOnceAndShrunk(t *testing.T) {
	accepted := findings.Accepted{{Cause: findings.Cause{
		Symptom: findings.Symptom{Check: trace.SameOutcome, Harm: trace.Lost, Kind: "ConfigMap"},
		After:   []findings.Provocation{"an error on create ConfigMap in app.makeConfigMap"},
	}}}
	for name, c := range map[string]struct {
		model   model
		options Options
		want    string
	}{
		"no bug":            {model{steps: 2}, Options{}, ""},
		"two bugs":          {model{steps: 2, loses: twoBugs}, Options{Runs: 500}, firstBug + "\n" + secondBug},
		"stop at the first": {model{steps: 2, loses: twoBugs}, Options{StopAtFirst: true}, firstBug},
		"one accepted":      {model{steps: 2, loses: twoBugs}, Options{Runs: 500, Accepted: accepted}, secondBug},
		"a rare error": {model{steps: 1, loses: func(kind string, made map[string]trace.Move) bool {
			return kind == "Secret" && made[kind] == trace.Throttled
		}}, Options{Runs: 30}, "Secret 1 [an error on create Secret in app.makeSecret]"},
		"memory at once": {
			model{steps: 1, forgets: 2}, Options{}, "state outlives a run: the first run did create ConfigMap",
		},
		"memory later": {
			model{steps: 1, forgets: 9}, Options{}, "state outlives a run: the first run did create ConfigMap",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.Seed = 1
			got := describeOutcome(c.model.explorer().Explore(t.Context(), c.options))
			if got != c.want && (c.model.forgets == 0 || !strings.HasPrefix(got, c.want)) {
				t.Errorf("want:\n%s\ngot:\n%s", c.want, got)
			}
		})
	}
}

// A remote is an explorer whose tasks and reports pass through JSON, as those of another process do.
type remote struct {
	*Explorer
	tasksLeft int
}

func through[T any](value T) (copied T, err error) {
	data, err := json.Marshal(value)
	err = errors.Join(err, json.Unmarshal(data, &copied))
	return copied, err
}

func (r *remote) Do(t Task) (Report, error) {
	t, err := through(t)
	if r.tasksLeft--; err != nil || r.tasksLeft < 0 {
		return Report{}, errors.New("it has died")
	}
	return through(r.Explorer.Do(t))
}

func TestWorkersChangeNothingButTheTime(t *testing.T) {
	m := model{steps: 2, loses: twoBugs}
	for _, lifetimes := range [][]int{{1 << 20}, {1 << 20, 1 << 20, 5}, {0}} {
		var workers []Worker
		for _, tasks := range lifetimes {
			w := &remote{m.explorer(), tasks}
			w.Prepare(1)
			workers = append(workers, w)
		}
		x := m.explorer()
		outcome := x.Explore(t.Context(), Options{Seed: 1, Runs: 500, Recruit: func(time.Duration) (started []Worker) {
			started, workers = workers, nil
			return started
		}})
		if got := describeOutcome(outcome); got != firstBug+"\n"+secondBug || x.Summary().Runs() != 500 {
			t.Errorf("with workers that last %v tasks, %d runs found:\n%s", lifetimes, x.Summary().Runs(), got)
		}
	}
}

func TestTheShrinkerKeepsOnlyTheChoicesThatMatter(t *testing.T) {
	x := model{steps: 2, polls: 2, loses: twoBugs}.explorer()
	at := func(step int, name string, move trace.Move) trace.Choice {
		return trace.Choice{Do: move, Point: trace.Point{After: step, Name: name}}
	}
	needed := []trace.Choice{at(2, "Secret", trace.ServerError), at(2, "Service", trace.CrashAfter)}
	noisy := slices.Concat([]trace.Choice{at(1, "Secret", trace.Throttled), at(1, "poll", trace.CrashAfter)},
		needed, []trace.Choice{at(2, "poll", trace.ServerError)})
	failure := x.Try(trace.Plan{Seed: 1, Slow: true, Choices: noisy}, nil)
	if got := x.Shrink(t.Context(), failure).Run.Plan; !slices.Equal(got.Choices, needed) || got.Slow {
		t.Errorf("got %+v", got)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if got := x.Shrink(ended, failure).Run.Plan; len(got.Choices) != len(noisy) {
		t.Errorf("after an interrupt, got %+v", got)
	}
}

func TestASweepCoversEveryEntryWithFewerRuns(t *testing.T) {
	x := model{steps: 3, polls: 10}.explorer()
	x.Prepare(1)
	covered := func(tasks []Task) (entries int) {
		for _, task := range tasks {
			entries += task.Covers
		}
		return entries
	}
	// Each of the 13 calls after each of the 3 steps has three moves, and the first of each name an outage too.
	tasks := sweep(x.base, x.Steps, false)
	if covered(tasks) != 3*(13*3+4) || len(tasks) > 3*(4*3+4) {
		t.Errorf("%d tasks cover %d entries", len(tasks), covered(tasks))
	}
	packed := pack(tasks)
	if covered(packed) != covered(tasks) || len(packed) > len(tasks)/2 {
		t.Errorf("%d packed tasks cover %d entries", len(packed), covered(packed))
	}
	for _, task := range packed {
		crashes, steps := map[bool]bool{}, map[int]bool{}
		for _, part := range task.Parts {
			crashes[part.Plan.Choices[0].Do == trace.CrashAfter], steps[part.Plan.Choices[0].After*1000+
				part.Spell] = true, true
		}
		if len(crashes) > 1 || len(steps) != len(task.Parts) {
			t.Errorf("these may not share a run: %v", task.Plan.Choices)
		}
	}
}

func TestASharedRunThatFailsHidesNoneOfItsParts(t *testing.T) {
	x := model{
		steps: 3, loses: func(kind string, made map[string]trace.Move) bool { return made[kind] == trace.ServerError },
	}.explorer()
	x.Prepare(1)
	var parts []Task
	for i, kind := range kinds {
		parts = append(parts, Task{
			Plan: trace.Plan{
				Seed: 1, Choices: []trace.Choice{{Do: trace.ServerError, Point: trace.Point{After: i + 1, Name: kind}}},
			},
		})
	}
	var seen []string
	for _, s := range x.Do(pack(parts)[0]).Sightings {
		seen = append(seen, s.Symptom.Kind)
	}
	if !slices.Equal(seen, kinds) {
		t.Errorf("got %v", seen)
	}
}

func TestASearchThatIsCutShortSaysWhatIsLeft(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	outcome := model{steps: 1}.explorer().Explore(ctx, Options{Seed: 1, Progress: func(Summary, []*Finding) { cancel() }})
	if want := "0 restarts, 11 single faults and early steps, 0 derived stories and 400 mixes"; outcome.Whole ||
		outcome.Left != want {
		t.Errorf("want %q, got %+v", want, outcome)
	}
}
