package search

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// SharedRuns holds the runs without faults that several explorers of the same steps need, where runs overlap.
// The nth time that one of them asks for a run, it gets what the others got their nth time. The zero value is ready.
type SharedRuns struct {
	mu   sync.Mutex
	runs map[sharedRun]func() *trace.Run
}

type sharedRun struct {
	request string
	nth     int
}

// shared returns the function that gives the run for a request, and which run that is.
func (x *Explorer) shared(req story.Request) (func() *trace.Run, sharedRun) {
	request, _ := json.Marshal(req) // what is not plain data is left out
	id := sharedRun{request: fmt.Sprint(len(req.Steps), string(request))}
	id.nth = x.asked[id.request]
	s := x.Shared
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.runs == nil {
		s.runs = map[sharedRun]func() *trace.Run{}
	}
	if s.runs[id] == nil {
		req.Salt = salts.Add(1)
		s.runs[id] = sync.OnceValue(func() *trace.Run { return x.runner.Run(req) })
	}
	return s.runs[id], id
}

// runOrShare makes a run, or takes that of another explorer.
func (x *Explorer) runOrShare(req story.Request) *trace.Run {
	if req.Strategy != nil || len(req.Plan.Choices) > 0 {
		req.Salt = salts.Add(1)
		return x.runner.Run(req)
	}
	run, id := x.shared(req)
	x.asked[id.request]++
	return new(*run())
}

func (x *Explorer) overlaps() bool { return x.traits.Overlap > 1 }

// begin starts a run without faults that the explorer is about to ask for, if runs overlap.
func (x *Explorer) begin(req story.Request) {
	if x.overlaps() {
		run, _ := x.shared(req)
		go run()
	}
}

// beginSample starts the first run that all derived stories wait for, beside the second reference.
func (x *Explorer) beginSample() {
	if x.Tells && x.derived != nil {
		x.begin(x.pace(story.Request{Plan: x.derived.SamplePlan()}, false))
	}
}

// measurePause takes the place of the patient first run, if runs overlap. That run waits a whole horizon after one step
// and then after the next, where these each wait after one. They prove nothing if one has hurried past a pause.
// Otherwise it returns the request of the last, which has all the steps and serves as the first reference.
func (x *Explorer) measurePause() (first story.Request, ok bool) {
	var each []story.Request
	for i, step := range x.Steps {
		if step.Timing != story.Observes {
			each = append(each, story.Request{
				Plan: x.referencePlan(0, 0), Steps: x.Steps[:i+1], Reference: true,
				Patience: realPatience, LongRests: 1,
			})
		}
	}
	if !x.overlaps() || len(each) < 2 {
		return first, false
	}
	last := &each[len(each)-1]
	last.Steps, last.LongRests = x.Steps, 1+len(x.Steps)-len(last.Steps)
	for _, req := range each {
		x.begin(req)
	}
	var longest time.Duration
	for _, req := range each {
		made, _ := x.shared(req)
		run := made()
		if longest = max(longest, run.Pause); run.Err != nil || run.Violation != nil || longest >= x.traits.ShortRest {
			return first, false
		}
	}
	x.pause = &longest
	return *last, true
}

// A twin is a worker in this process. It shares the first runs with the explorer that it helps, and so makes none.
type twin struct {
	*Explorer
	prepare func() *Result
}

func (x *Explorer) twin() Worker {
	t, base := New(x.plain, x.Scenario), x.base.Plan
	if x.derived != nil {
		t.Derive(x.derived.runner, x.derived.Config)
	}
	return twin{t, sync.OnceValue(func() *Result {
		if base.Probe != "" {
			return t.Prepare(base.Seed)
		}
		t.PrepareStories()
		return nil
	})}
}

// Do implements [Worker].
func (t twin) Do(task Task) (Report, error) {
	if t.prepare() != nil {
		return Report{}, errors.New("the first runs leave nothing to search")
	}
	r := t.Explorer.Do(task)
	for i := range r.Sightings { // a report hides the Secret values of all the runs that it may quote
		quoted := &r.Sightings[i].result.quoted
		*quoted = slices.Concat(*quoted, t.References())
	}
	return r, nil
}
