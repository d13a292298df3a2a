package trace

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// A Story is a derived story: one that Seatrial wrote from the user's.
// It names objects, and holds only values that Seatrial made up.
type Story struct {
	Kind StoryKind `json:"kind"`
	// About tells it from others of its kind, as in "Widget spec.size". It has no generated name in it.
	About string `json:"about,omitempty"`
	// Acts take the place of the scenario's steps. The first Lead of them set the scene.
	Acts []Act `json:"acts"`
	Lead int   `json:"lead,omitempty"`
}

// NameFiller is repeated to make a long name.
const NameFiller = "long"

// StoryPrefix starts the name of every story.
const StoryPrefix = "the story "

func (s *Story) String() string { return fmt.Sprintf("%s%s (%s)", StoryPrefix, s.Kind, s.About) }

// A StoryKind is a way to derive stories. The names are part of the replay format, and of accepted findings.
type StoryKind string

// The kinds of story.
const (
	StoryUpdate           StoryKind = "update"
	StoryEdit             StoryKind = "edit"
	StoryUndo             StoryKind = "undo"
	StoryBadValue         StoryKind = "bad-value"
	StoryInputChanged     StoryKind = "input-changed"
	StoryInputDeleted     StoryKind = "input-deleted"
	StoryInputLate        StoryKind = "input-late"
	StoryChildDeleted     StoryKind = "repair-deleted"
	StoryChildEdited      StoryKind = "repair-edited"
	StoryTwin             StoryKind = "twin"
	StoryName             StoryKind = "name"
	StoryDeleteBackground StoryKind = "delete-background"
	StoryDeleteForeground StoryKind = "delete-foreground"
	StoryDeleteOrphan     StoryKind = "delete-orphan"
	StoryDeleteNamespace  StoryKind = "delete-namespace"
	StoryRecreate         StoryKind = "recreate"
	StoryPodLost          StoryKind = "pod-lost"
	StoryRolloutHeld      StoryKind = "rollout-held"
	StoryOtherParty       StoryKind = "other-party"
	StoryForeignObject    StoryKind = "foreign-object"
	StoryRestore          StoryKind = "restore"
	StoryGeneration       StoryKind = "observed-generation"
	StoryBackoff          StoryKind = "backoff"
)

// StoryKinds lists every kind of story.
var StoryKinds = []StoryKind{
	StoryUpdate, StoryEdit, StoryUndo, StoryBadValue, StoryInputChanged, StoryInputDeleted, StoryInputLate,
	StoryChildDeleted, StoryChildEdited, StoryTwin, StoryName, StoryDeleteBackground, StoryDeleteForeground,
	StoryDeleteOrphan, StoryDeleteNamespace, StoryRecreate, StoryPodLost, StoryRolloutHeld, StoryOtherParty,
	StoryForeignObject, StoryRestore, StoryGeneration, StoryBackoff,
}

// An Act is one step of a derived story.
type Act struct {
	Do Deed `json:"do"`
	// Step is the number of the scenario's step, for [TakeStep].
	Step   int `json:"step,omitempty"`
	Object Ref `json:"object,omitzero"`
	// Like is the object of the user's story of which Create makes a copy. If it is zero, that is Object itself.
	Like  Ref    `json:"like,omitzero"`
	Edits []Edit `json:"edits,omitempty"`
	// With is the policy of a deletion, the fate of Pods, or the text that breaks them.
	With string `json:"with,omitempty"`
}

// A Deed is what an act does.
type Deed string

// The deeds.
const (
	// TakeStep takes one of the scenario's own steps.
	TakeStep Deed = "step"
	Create   Deed = "create"
	// CreateForeign creates a copy of a child that someone else controls.
	CreateForeign Deed = "create-foreign"
	Update        Deed = "update"
	Delete        Deed = "delete"
	// DirectPods sets the fate of the Pods under the object.
	DirectPods Deed = "direct-pods"
	// BreakPods crashes each Pod whose spec holds a text.
	BreakPods Deed = "break-pods"
	// Restore replaces the object and all that it owns by copies, as from a backup.
	Restore Deed = "restore"
	// FailWrites fails the controller's writes, but for those to the object's kind, until Heal.
	FailWrites Deed = "fail-writes"
	Heal       Deed = "heal"
)

var deeds = []Deed{TakeStep, Create, CreateForeign, Update, Delete, DirectPods, BreakPods, Restore, FailWrites, Heal}

// A Ref finds an object in any run.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Namespace is empty for the run's own, and for a kind that has none.
	Namespace string `json:"namespace,omitempty"`
	// Name is empty if it is generated. The object is then the oldest one under Owner that has the Labels.
	Name   string            `json:"name,omitempty"`
	Owner  *Ref              `json:"owner,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
}

// An Edit changes one field.
type Edit struct {
	Op Op `json:"op"`
	// Path holds the keys of maps, and the positions in lists. The position after the last appends.
	Path  []string        `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
	// From is the path that [Copy] reads, and Step the scenario's step after which [Reset] reads.
	From []string `json:"from,omitempty"`
	Step int      `json:"step,omitempty"`
}

// An Op is what an edit does. All but Set work from the user's values without holding them.
type Op string

// The operations.
const (
	Set    Op = "set"
	Remove Op = "remove"
	Copy   Op = "copy"
	// Reset gives the field the value that it has in the user's story, or removes it if it has none there.
	Reset Op = "reset"
	// Alter changes an entry of a Secret or ConfigMap a little.
	Alter Op = "alter"
)

// validate checks a story for a scenario with that many steps.
func (s *Story) validate(steps int) error {
	if !slices.Contains(StoryKinds, s.Kind) {
		return fmt.Errorf("unknown kind %q; the kinds are %v", s.Kind, StoryKinds)
	}
	if s.Lead < 0 || s.Lead >= len(s.Acts) {
		return errors.New("it has no acts of its own")
	}
	for i, a := range s.Acts {
		if err := a.validate(steps); err != nil {
			return fmt.Errorf("act %d: %w", i+1, err)
		}
	}
	return nil
}

func (a Act) validate(steps int) error {
	named := a.Object.Kind != "" && a.Object.APIVersion != "" && (a.Object.Name != "" || a.Object.Owner != nil)
	switch {
	case !slices.Contains(deeds, a.Do):
		return fmt.Errorf("%q is none of %v", a.Do, deeds)
	case a.Do == TakeStep && (a.Step < 1 || a.Step > steps):
		return fmt.Errorf("there is no step %d", a.Step)
	case !named && !slices.Contains([]Deed{TakeStep, BreakPods, FailWrites, Heal}, a.Do):
		return errors.New("it names no object")
	}
	for _, e := range a.Edits {
		if !slices.Contains([]Op{Set, Remove, Copy, Reset, Alter}, e.Op) ||
			len(e.Path) == 0 || e.Op == Set && len(e.Value) == 0 {
			return errors.New("each edit needs a known op, a path and, to set it, a value")
		}
	}
	return nil
}
