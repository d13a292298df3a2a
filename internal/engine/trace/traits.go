package trace

import (
	"errors"
	"fmt"
	"time"
)

// The reasons for which a run has no verdict, where the search must tell them apart.
var (
	// ErrImpossible marks a run in which a step could not be taken.
	ErrImpossible = errors.New("is not possible")
	// ErrRefused marks a run in which the API server refused a step.
	ErrRefused = errors.New("was refused")
	// ErrOutlived marks a run that used a client or cache of an earlier run.
	ErrOutlived = errors.New("uses a client of an earlier run")
	// ErrOutside marks a run in which a controller needs a system that the test does not have.
	ErrOutside = errors.New("calls a system that is not part of the test")
	// ErrBroken marks a process that cannot be tested at all, however long a run waits.
	ErrBroken = errors.New("cannot be tested")
	// ErrNotStarted is the ErrBroken of a process that has not begun its work in time.
	ErrNotStarted = fmt.Errorf("%w", ErrBroken)
)

// Traits say what the runs of an environment can do, and what they cost.
type Traits struct {
	// Place completes a sentence, as in "confirmed on envtest". It is empty for the virtual clock.
	Place string
	// Exact is set where a plan always gives the same run, in milliseconds, and time may pass at no cost.
	// Otherwise a run takes a second or more, and the end of each rest is a guess.
	Exact bool
	// SchedulesBuiltins is set where the steps of the collector and the stand-ins are actions of the run.
	SchedulesBuiltins bool
	// Lacks lists the moves that cannot be made.
	Lacks []Move
	// Horizon and MaxWrites are the defaults of those settings.
	Horizon   time.Duration
	MaxWrites int
	// MaxSpan is the longest time that one step may let pass.
	MaxSpan time.Duration
	// ShortRest is the least silence that a hurried run on a real clock takes for rest.
	ShortRest time.Duration
	// Overlap is how many runs may be under way at once.
	Overlap int
}
