package search

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/derive"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// The default size of the derived part of a search. It is reckoned from the sample's history, and not from
// the clock, so that every machine and every shard makes the same runs.
const (
	// A small controller gets maxStories, and one for which a search takes long anyway gets more.
	maxStories = 160
	// storyWork is the work that all stories may take, in the units of weight. A story takes about four runs.
	storyWork = 32_000
	// realStories is their number where a run takes a second or more.
	realStories = 12
	// A story that gets faults gets faultsEach, and is the first fit one among storiesPerSlot.
	faultsEach, storiesPerSlot = 16, 5
	// minRuns is the smallest explicit number of runs of which derived stories get a share.
	minRuns = 200
	// runsPerStory is how many of an explicit number of runs allow one story.
	runsPerStory = 6
)

// A Fault asks for the Nth single fault in the first of the stories that has an effect and passes without faults.
type Fault struct {
	Stories []*trace.Story
	Nth     int
}

// weight is a measure of the time that a history takes.
func weight(history []*trace.Entry) (total int) {
	for _, e := range history {
		total++
		if e.Role == trace.Controller && e.IsWrite() {
			total += 4
		}
		if e.Hooked {
			total += 16
		}
	}
	return max(total, 1)
}

// PrepareStories is [Explorer.Prepare] for derived stories alone, after [Explorer.Reference] has passed.
func (x *Explorer) PrepareStories() { x.base = cmp.Or(x.base, x.Reference().Run) }

// Tell is [Explorer.Explore] for derived stories alone, after [Explorer.PrepareStories].
func (x *Explorer) Tell(ctx context.Context, o Options) Outcome {
	if x.derived.Insist { // a case of the catalogue is never cut short
		o.Runs, o.Duration, o.Shard, o.Shards = maxStories*runsPerStory, 0, 0, 1
	}
	began, c := time.Now(), x.NewCollector(o)
	x.summary.Derived = Derived{}
	x.work(ctx, began, newQueue(o, x.storyTasks(o), 0), c)
	return c.Outcome()
}

// derivedTasks returns the derived part of a whole search.
func (x *Explorer) derivedTasks(o Options) []Task {
	if x.derived == nil || !o.Derive {
		return nil
	}
	if o.Runs > 0 && o.Runs < minRuns && len(x.derived.Kinds) == 0 {
		x.summary.note(fmt.Sprintf(
			"no stories were derived, since a search of fewer than %d runs spends them all on the story as written",
			minRuns))
		return nil
	}
	return x.storyTasks(o)
}

// storyTasks returns the tasks of the stories, and then those that put faults into them.
func (x *Explorer) storyTasks(o Options) (tasks []Task) {
	survey := x.derived.Survey(o.Seed)
	if survey.Caveat != "" {
		x.summary.note(survey.Caveat)
	}
	each := weight(survey.Sample.History[:survey.Length])
	n := max(min(maxStories+each/2, storyWork/each), realStories)
	switch {
	case o.Runs > 0 && len(x.derived.Kinds) > 0: // the user has asked for them
		n = o.Runs / 2
	case o.Runs > 0:
		n = max(o.Runs/runsPerStory, 1)
	case !x.traits.Exact:
		n = realStories
	case o.Duration > 0:
		n = max(n, n*int(o.Duration.Seconds())/60)
	}
	chosen := survey.Stories[:min(n, len(survey.Stories))]
	x.summary.Derived.Listed, x.summary.Derived.Fields = len(survey.Stories), survey.Fields
	var fit []*trace.Story
	for _, c := range chosen {
		tasks = append(tasks, Task{Plan: derive.Plan(c.Story), Field: c.Field})
		if derive.TakesFaults(c.Kind) && x.derived.Wants(c.Kind) {
			fit = append(fit, c.Story)
		}
	}
	slots := min(n/(2*faultsEach), len(fit))
	if !x.traits.Exact || x.derived.Insist || survey.Caveat != "" {
		slots = 0
	}
	for slot := range slots {
		var own []*trace.Story
		for i := slot; i < len(fit) && len(own) < storiesPerSlot; i += slots {
			own = append(own, fit[i])
		}
		for nth := range faultsEach {
			tasks = append(tasks, Task{Fault: &Fault{own, nth}, Mix: trace.Mix(o.Seed, uint64(endless+len(tasks)))})
		}
	}
	return tasks
}

// Derived says what the derived stories covered.
type Derived struct {
	// Listed counts the stories that could be told, and Begun those that were. With those that followed from them,
	// Played were judged and Dropped were not, mostly because the server refused them. WhyDropped is the first reason.
	Listed, Begun, Played, Dropped int
	WhyDropped                     string `json:"-"`
	// Faults counts the runs of derived stories with a fault.
	Faults int
	// Fields counts the fields that could be edited. Edited holds those that were, with true if that had an effect.
	Fields int
	Edited map[string]bool `json:",omitempty"`
}

func (d *Derived) cover(t Task, v derive.Verdict, wanted, first bool) {
	part := Derived{}
	if first {
		part.Begun = 1
	}
	if v.Dropped != nil {
		part.Dropped, part.WhyDropped = 1, v.Dropped.Error()
	} else if wanted {
		part.Played = 1
	}
	if t.Field != "" && v.Dropped == nil {
		part.Edited = map[string]bool{t.Field: v.Effect || len(v.Violations) > 0}
	}
	d.merge(part)
}

func (d *Derived) merge(o Derived) {
	d.Listed, d.Fields, d.WhyDropped = max(d.Listed, o.Listed), max(d.Fields,
		o.Fields), cmp.Or(d.WhyDropped, o.WhyDropped)
	d.Begun, d.Played, d.Dropped, d.Faults = d.Begun+o.Begun, d.Played+o.Played, d.Dropped+o.Dropped, d.Faults+o.Faults
	for field, effect := range o.Edited {
		if d.Edited == nil {
			d.Edited = map[string]bool{}
		}
		d.Edited[field] = d.Edited[field] || effect
	}
}

// String sums the coverage up, or is "" if no story was told.
func (d Derived) String() string {
	const named = 8
	if d.Begun == 0 {
		return ""
	}
	text := fmt.Sprintf("derived stories: %d played, %d refused or impossible, and %d runs with a fault",
		d.Played, d.Dropped, d.Faults)
	if d.Begun < d.Listed {
		text += fmt.Sprintf("; %d are left for other seeds or more runs", d.Listed-d.Begun)
	}
	if len(d.Edited) > 0 {
		text += fmt.Sprintf(". They edited %d of %d fields", len(d.Edited), d.Fields)
	}
	idle := slices.DeleteFunc(slices.Sorted(maps.Keys(d.Edited)), func(field string) bool { return d.Edited[field] })
	for i := len(idle) - 1; i > 0; i-- { // a kind is named once
		kind, _, _ := strings.Cut(idle[i-1], " ")
		idle[i] = strings.TrimPrefix(idle[i], kind+" ")
	}
	if len(idle) > named {
		idle = append(idle[:named], fmt.Sprint(len(idle)-named, " more"))
	}
	if len(idle) > 0 {
		text += ", with no effect from " + strings.Join(idle, ", ")
	}
	return text
}
