package trace

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Plan decides a run. With no choices the run takes the natural order: caches
// are fresh, nothing fails, and the user waits for rest before each step.
type Plan struct {
	// Seed draws UIDs, generated names, the clock's start and the order of ties.
	Seed uint64 `json:"seed"`
	// Order numbers the permutation of each group of concurrent steps; 0 is as written.
	Order int `json:"order,omitempty"`
	// Slow lets more than a second pass before each reconcile, so that timestamps differ.
	Slow bool `json:"slow,omitempty"`
	// Probe must change nothing. It is tried at the rest after step ProbeAfter, or with 0 at every rest.
	Probe      Probe `json:"probe,omitempty"`
	ProbeAfter int   `json:"probeAfter,omitempty"`
	// SlowList names the kind whose first list is late after a probing restart.
	SlowList string `json:"slowList,omitempty"`
	// Story, if not nil, takes the place of the scenario's steps.
	Story *Story `json:"story,omitempty"`
	// Choices are the departures from the natural order.
	Choices []Choice `json:"choices,omitempty"`
}

// Has reports whether the plan makes c's move at c's point.
func (p Plan) Has(c Choice) bool {
	return slices.ContainsFunc(p.Choices, func(made Choice) bool { return made.Is(c.Point) && made.Do == c.Do })
}

// A Probe disturbs a system at rest.
type Probe string

// The probes.
const (
	ProbeReconcile Probe = "reconcile"
	ProbeRestart   Probe = "restart"
)

// A Point names an action by its meaning, so that it survives the removal of
// other choices and the controller's own randomness.
type Point struct {
	// After counts the user steps taken when the action became possible.
	After int `json:"afterStep"`
	// Name says what the action is, such as "create Secret for default/app".
	Name string `json:"at"`
	// Skip counts the earlier actions of that name since that step.
	Skip int `json:"skip,omitempty"`
}

func (p Point) String() string {
	return fmt.Sprintf("%q (number %d after step %d)", p.Name, p.Skip+1, p.After)
}

// IsBuiltin reports whether the action is a step of a built-in controller. Those go by that controller's name alone.
func (p Point) IsBuiltin() bool {
	return !strings.Contains(p.Name, " ") && p.Name != "start" && p.Name != "rest"
}

// A Choice is one departure from the natural order.
type Choice struct {
	Do Move `json:"do"`
	Point
	// Turns limits a Delay to that many other actions; 0 holds it until nothing else can run.
	Turns int `json:"turns,omitempty"`
	// For lets the clock run that long during a Delay.
	For metav1.Duration `json:"for,omitzero"`
	// Back is how many changes ago the view of a RestartOlder is.
	Back int `json:"back,omitempty"`
}

// A Class groups actions. In the natural order a lower class goes first.
type Class int

// The classes of action.
const (
	ClassLease Class = iota
	ClassEvent
	ClassList
	ClassCall
	ClassRead
	ClassReconcile
	ClassBuiltin
	// ClassHeld is a reply or an event handler that a move has put behind all of the above.
	ClassHeld
	ClassStart
	ClassLateWrite
	ClassRest
	// ClassDiscovery is a question about the served kinds. It can fail, and is never held back.
	ClassDiscovery
)

// An Offer is an action that is next in line, with what may be done to it.
type Offer struct {
	Point
	Class Class
	// Lane names who acts: one watch, one reconciled key, the collector.
	Lane string
	// Site is the controller's file:line, for calls and reads.
	Site string
	// Entry is the line of the history that the action becomes, if it is taken. It is nil for a rest.
	Entry *Entry
	// Moves are the legal moves here.
	Moves []Move
	// Passed counts the turns for which the action has been delayed so far.
	Passed int
	// Rivals holds the lanes of all the actions that could run now, this one's included.
	Rivals []string
	// Steps counts the user steps so far, and Changes the changes, which bounds Choice.Back.
	Steps, Changes int
}

// A Strategy decides a run as it goes.
type Strategy interface {
	// Choose returns one of the offer's moves, or false to take the action as it is.
	// It is asked again about an action that it delayed or put a user step before.
	Choose(*Offer) (Choice, bool)
}

// Mix derives a new seed from a seed and a number. It is never 0.
func Mix(seed, n uint64) uint64 {
	x := seed*0x9e3779b97f4a7c15 + n + 1
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return max(x^x>>31, 1)
}
