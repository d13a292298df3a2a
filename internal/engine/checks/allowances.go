package checks

// An allowance is a rule by which a check forgives something. Each hides some bugs for the sake
// of not accusing correct controllers, so each has a name, a reason, and a test on both sides.
type allowance string

const (
	// Names, UIDs, times and random values differ between the references, so no one value is right.
	varyingValue allowance = "varying-value"
	// Where the references differ in the very keys of a map, no key is expected or unexpected.
	varyingKeys allowance = "varying-keys"
	// A generation counts edits, and how many the controller makes or sees depends on the schedule.
	generationCount allowance = "generation-count"
	// A condition that was True for a while and is False again says the same as one that was never set,
	// and a fault can bring that passing state about or skip it.
	passingCondition allowance = "passing-condition"
	// What the stand-ins write, such as old ReplicaSets and a workload's status, is not the controller's doing.
	standInState allowance = "stand-in-state"
	// A token or a time that a timer keeps renewing is different at any two moments.
	renewedValue allowance = "renewed-value"
	// A value that changes only in its digits may be a time, which two steps within one second leave as it is.
	sameSecond allowance = "same-second"
	// A controller that missed a step may rightly lack what that step would have left behind, or have it at any stage.
	missedStep allowance = "missed-step"
	// A controller may refuse a jump between two specs, such as over a version, if a condition says so.
	explainedRefusal allowance = "explained-refusal"
	// An owner's namesake that comes quickly may adopt the children before the collector has them.
	adoptedByNamesake allowance = "adopted-by-namesake"

	// Deleting one of too many siblings is a repair.
	surplusChild allowance = "surplus-child"
	// A child that nothing refers to yet, left by a reconcile that a fault cut short, may be thrown away and made again.
	halfMadeChild allowance = "half-made-child"
	// Steps on different objects may be seen in any order, so the last user of a shared object can leave
	// before the next comes.
	racingCleanUp allowance = "racing-clean-up"

	// The user asked for the dependents to stay.
	orphaned allowance = "orphaned"
	// What a living object owns, reads or names is shared, and not leaked.
	stillUsed allowance = "still-used"
	// An entry of an outside system that changed when its object went has been dealt with, as by marking it deleted.
	markedOutside allowance = "marked-outside"

	// An error may be the controller's way of waiting for a later step.
	curedLater allowance = "cured-later"
	// Where the references are stuck with an error, that is the finding.
	// A fault or a restart that shakes it loose is not another.
	brokenReference allowance = "broken-reference"
	// The scenario has named the error with ExpectError.
	expectedError allowance = "expected-error"
	// The scenario has declared the state a legal end after a fault.
	legalEnd allowance = "legal-end"
)

// withheld is the allowance that a test has turned off, to see that its case needs it.
var withheld allowance

// forgives reports whether the allowance applies, given whether its condition holds.
func (a allowance) forgives(condition bool) bool { return condition && a != withheld }
