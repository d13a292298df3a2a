package derive

import (
	"cmp"
	"slices"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// Options say which stories to derive. The zero value derives all.
type Options struct {
	// Kinds, if not empty, are the only kinds of story that are reported on.
	Kinds []trace.StoryKind
	// Values are tried for fields, and Exclude lists fields to leave alone.
	// A field's name may start with a kind, as in "Widget.spec.size".
	Values  map[string][]any
	Exclude []string
	// Insist makes the rules of the conformance catalogue fail where they would advise.
	Insist bool
}

// Config is what a deriver knows of the scenario.
type Config struct {
	Options
	Steps []story.Step
	// Given counts the first steps that only make what the others need, and Updates the last, which
	// the user has given to the catalogue and knows by no number.
	Given, Updates int
	Cluster        memory.Options
	Waivers        []checks.Waiver
	Traits         trace.Traits
}

// A Player makes the run of a plan. Unless it is patient, it may cut rests short.
type Player func(plan trace.Plan, patient bool) *trace.Run

// A Deriver lists, compiles and judges the derived stories of one scenario. It is not safe for concurrent use.
type Deriver struct {
	Config
	play   Player
	sample *sample
	// controls holds the latest controls, by their plans.
	controls map[string]*trace.Run
}

// New returns a deriver that has made no run yet.
func New(c Config, play Player) *Deriver {
	return &Deriver{Config: c, play: play, controls: map[string]*trace.Run{}}
}

// Wants reports whether findings of that kind of story are reported.
func (o Options) Wants(kind trace.StoryKind) bool {
	return len(o.Kinds) == 0 || slices.Contains(o.Kinds, kind)
}

// A Candidate is a story to play, with its place in the order.
type Candidate struct {
	*trace.Story
	// Field is the field that it edits, or "".
	Field string
	// rank is lowest for the stories that matter most.
	rank int
}

// A Survey is what can be derived from a scenario.
type Survey struct {
	// Stories are in order, those that matter most first.
	Stories []Candidate
	// Fields counts the fields that could be edited.
	Fields int
	// Sample is the run of the sample, and Length the part of its history that each story repeats.
	Sample *trace.Run
	Length int
	// Caveat says why little or nothing can be derived, or is "".
	Caveat string
}

// Survey plays the sample, and lists the stories. The seed orders those that matter equally.
func (d *Deriver) Survey(seed uint64) Survey {
	s := d.sampled()
	survey := Survey{Sample: s.run, Caveat: s.caveat()}
	if s.state == nil {
		return survey
	}
	survey.Length = s.state.Entries
	var edited []Candidate
	edited, survey.Fields = d.editStories(seed)
	around := slices.Concat(d.inputStories(seed), d.childStories(), d.twinStories(), d.nameStories(),
		d.deletionStories(), d.podStories(), d.conductStories())
	// The two lists take turns, so that a small budget has some of each.
	for _, list := range []*[]Candidate{&around, &edited} {
		*list = slices.DeleteFunc(*list, func(c Candidate) bool {
			return !d.Wants(c.Kind) && !slices.ContainsFunc(leadsTo[c.Kind], d.Wants)
		})
		slices.SortStableFunc(*list, func(a, b Candidate) int { return cmp.Compare(a.rank, b.rank) })
	}
	for i := range max(len(around), len(edited)) {
		for _, list := range [][]Candidate{edited, around} {
			if i < len(list) {
				survey.Stories = append(survey.Stories, list[i])
			}
		}
	}
	return survey
}

// leadsTo holds the other kinds of story that can follow from a kind.
var leadsTo = map[trace.StoryKind][]trace.StoryKind{
	trace.StoryUpdate: {trace.StoryUndo},
	trace.StoryEdit:   {trace.StoryUndo, trace.StoryBadValue},
}

// Plan returns the plan that plays a story without faults. Most end with a restart, which must change nothing.
func Plan(s *trace.Story) trace.Plan {
	plan := trace.Plan{Seed: 1, Story: s}
	if rules[s.Kind].restarts {
		plan.Probe, plan.ProbeAfter = trace.ProbeRestart, len(s.Acts)
	}
	return plan
}

// TakesFaults reports whether every run of a kind of story must end alike, whatever faults it meets.
func TakesFaults(kind trace.StoryKind) bool { return rules[kind].faults }

// A rule is how one kind of story is judged.
type rule struct {
	judge            func(*trial)
	restarts, faults bool
}

var rules map[trace.StoryKind]rule

func init() { // the rules make plans, which refer to the rules
	rules = map[trace.StoryKind]rule{
		trace.StoryUpdate:           {(*trial).edited, true, false},
		trace.StoryEdit:             {(*trial).edited, true, true},
		trace.StoryUndo:             {(*trial).undone, true, false},
		trace.StoryBadValue:         {(*trial).corrected, true, false},
		trace.StoryInputChanged:     {(*trial).edited, true, true},
		trace.StoryInputDeleted:     {(*trial).inputDeleted, true, false},
		trace.StoryInputLate:        {(*trial).inputArrived, true, true},
		trace.StoryChildDeleted:     {(*trial).tampered, true, true},
		trace.StoryChildEdited:      {(*trial).tampered, true, false},
		trace.StoryTwin:             {(*trial).twinned, true, false},
		trace.StoryName:             {(*trial).named, false, false},
		trace.StoryDeleteBackground: {(*trial).deleted, false, true},
		trace.StoryDeleteForeground: {(*trial).deleted, false, true},
		trace.StoryDeleteOrphan:     {(*trial).deleted, false, false},
		trace.StoryDeleteNamespace:  {(*trial).namespaceDeleted, false, false},
		trace.StoryRecreate:         {(*trial).recreated, true, false},
		trace.StoryPodLost:          {(*trial).podLost, true, false},
		trace.StoryRolloutHeld:      {(*trial).held, true, false},
		trace.StoryOtherParty:       {(*trial).shared, false, false},
		trace.StoryForeignObject:    {(*trial).trespassed, false, false},
		trace.StoryRestore:          {(*trial).restored, false, false},
		trace.StoryGeneration:       {(*trial).observedGeneration, false, false},
		trace.StoryBackoff:          {(*trial).backedOff, false, false},
	}
}
