package derive

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

func longName(length int) string { return strings.Repeat(trace.NameFiller, length)[:length] }

// nameStories create each subject under the longest name that is admitted, under one that just fits a label, and
// under an unusual one.
func (d *Deriver) nameStories() (all []Candidate) {
	s := d.sample
	d.each(s.subjects, func(o *object, ref trace.Ref, _ int) {
		if !o.madeBy(trace.User) {
			return
		}
		lead := s.lead[:o.born()-1]
		add := func(about, name string, rank int) {
			story := &trace.Story{
				Kind: trace.StoryName, About: ref.Kind + " " + about,
				Acts: append(slices.Clone(lead), copyOf(ref, ref.Namespace, name)), Lead: len(lead),
			}
			all = append(all, Candidate{Story: story, rank: rank + slices.Index(s.subjects, o)})
		}
		if !d.Wants(trace.StoryName) {
			return
		}
		longest := d.longestName(o, ref, lead)
		if longest > len(ref.Name) {
			add("with the longest name", longName(longest), -1)
		}
		if longest > validation.LabelValueMaxLength {
			add(fmt.Sprint("with a name of ", validation.LabelValueMaxLength, " characters"),
				longName(validation.LabelValueMaxLength), 2)
		}
		add("with a digit first and a dot in its name", "1.dotted", 3)
	})
	return all
}

// longestName returns the length of the longest name that the server and the webhooks admit for a copy of an object.
func (d *Deriver) longestName(o *object, ref trace.Ref, lead []trace.Act) (longest int) {
	obj, err := d.created(trace.Act{Do: trace.Create, Object: ref})
	if err != nil {
		return 0
	}
	search := func(ctx context.Context, env story.Env) error {
		if o.Key.Namespace != "" {
			obj.SetNamespace(story.Within(env, ref.Namespace))
		}
		for refused := validation.DNS1123SubdomainMaxLength + 1; refused-longest > 1; {
			attempt, length := obj.DeepCopy(), (longest+refused)/2
			if attempt.SetName(longName(length)); env.Client().Create(ctx, attempt, client.DryRunAll) == nil {
				longest = length
			} else {
				refused = length
			}
		}
		return nil
	}
	steps := d.Steps
	defer func() { d.Steps = steps }()
	d.Steps = append(slices.Clip(steps), story.Step{Name: "try names", Timing: story.Rested, Do: search})
	d.play(trace.Plan{
		Seed: 1, Story: &trace.Story{Acts: append(slices.Clip(lead), trace.Act{Do: trace.TakeStep, Step: len(d.Steps)})},
	}, false)
	return longest
}

// named judges an awkward name by a plain one.
func (t *trial) named() {
	act, lead := t.last(), slices.Clip(t.story.Acts[:t.story.Lead])
	plain := t.control(1, append(lead, copyOf(act.Like, act.Object.Namespace, "plain")))
	if plain == nil || t.failure(plain) != nil {
		return
	}
	long := !strings.Contains(act.Object.Name, ".")
	if f := t.failure(t.end); f != nil {
		// An error of the controller's own may be its way to turn the name down.
		if t.lastingError(f.refused == nil || !long,
			fmt.Sprintf(", although a plain name works and this one of %d characters is admitted",
				len(act.Object.Name))) && f.refused != nil && long && len(t.Violations) > 0 {
			t.Violations[len(t.Violations)-1].Advice = false // this needs no healthy sample
		}
		return
	}
	if o := t.end.one(act.Object); long && o != nil && len(t.end.made) >= len(plain.made) {
		// Names that are cut short may meet.
		twin := copyOf(act.Like, act.Object.Namespace, act.Object.Name[:len(act.Object.Name)-1]+"2")
		t.Next = append(t.Next, &trace.Story{
			Kind: trace.StoryTwin, About: t.story.About,
			Acts: append(slices.Clip(t.story.Acts), twin), Lead: len(t.story.Acts),
		})
	}
}
