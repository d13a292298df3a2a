package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/seatrial-dev/seatrial/internal/engine/story"
)

// Upgrade returns the steps that replace the process of next's name, or with no name the main one, by next.
// With an overlap, the new version first runs beside the old one for at least that long. The number of replicas stays.
func Upgrade(next Process, overlap time.Duration) story.Draft {
	name := cmp.Or(next.Name, "the controller")
	step := func(text string, span time.Duration, do func(*fleet) error) story.Draft {
		return story.Fixed(story.Step{
			Name: text, Timing: story.Rested, Span: span, Upgrades: true,
			Do: func(_ context.Context, e story.Env) (err error) {
				own, ok := e.(env)
				if !ok {
					return errors.New("an upgrade belongs to no one cluster")
				}
				if own.r.locked(func() { err = do(&own.r.fleet) }); err != nil || span == 0 {
					return err
				}
				return e.Advance(span)
			},
		})
	}
	drafts := []story.Draft{
		step("upgrade "+name, 0, func(f *fleet) error { return errors.Join(f.add(next), f.retire(next.Name)) }),
	}
	if overlap > 0 {
		drafts = []story.Draft{
			step(fmt.Sprintf("run the new version of %s beside the old for %v", name, overlap),
				overlap, func(f *fleet) error { return f.add(next) }),
			step("stop the old version of "+name, 0, func(f *fleet) error { return f.retire(next.Name) }),
		}
	}
	return story.Group(func(scheme *runtime.Scheme) ([]story.Step, error) {
		if (next.Setup == nil) == (next.Start == nil) || overlap < 0 {
			return nil, errors.New("the new version needs either Setup or Start, and its Overlap cannot be negative")
		}
		return story.Compile(drafts, scheme)
	})
}

// placesOf returns the places of the process of that name, or with "" of the main one, the oldest first.
func (f *fleet) placesOf(name string) []*place {
	name = cmp.Or(name, f.cfg.Processes[0].Name)
	return slices.DeleteFunc(slices.Clone(f.places), func(p *place) bool { return p.process.Name != name })
}

// add gives each replica of a process a place for its next version.
func (f *fleet) add(next Process) error {
	old := f.placesOf(next.Name)
	if len(old) == 0 {
		return fmt.Errorf("the scenario has no process named %q", next.Name)
	}
	next.Name, next.Replicas = old[0].process.Name, old[0].process.Replicas
	for i, p := range old {
		name := fmt.Sprintf("%s-v%d", next.Name, p.upgrades+2)
		if len(old) > 1 {
			name = fmt.Sprintf("%s-%d", name, i+1)
		}
		f.places = append(f.places, &place{process: &next, name: name, suffix: " in " + name, upgrades: p.upgrades + 1})
	}
	return nil
}

// retire kills the old version of a process for good. A new one that has yet to start waits for it to exit.
func (f *fleet) retire(name string) error {
	all := f.placesOf(name)
	for i, p := range all[:len(all)/2] {
		if p.instance != nil {
			f.crash(p.instance, "", "is stopped")
		}
		if next := all[len(all)/2+i]; next.ended == nil {
			next.ended = p.ended
		}
		f.places = slices.DeleteFunc(f.places, func(other *place) bool { return other == p })
	}
	return nil
}

// overlaps reports whether two versions of a process run. Either may lead then, so there is no one right state.
func (f *fleet) overlaps() bool {
	return slices.ContainsFunc(f.places, func(p *place) bool {
		return p.upgrades != f.placesOf(p.process.Name)[0].upgrades
	})
}
