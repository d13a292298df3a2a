package trace

import "github.com/seatrial-dev/seatrial/internal/kube/leaves"

// A Check is the name of a rule that runs must keep.
type Check string

// The checks. The last two are the scenario's own.
const (
	NoPanic        Check = "no-panic"
	ValidOwners    Check = "valid-owners"
	CacheUntouched Check = "cache-untouched"
	Finalizes      Check = "finalizes"
	NoLeaks        Check = "no-leaks"
	NoDuplicates   Check = "no-duplicates"
	NoWrongDelete  Check = "no-wrong-delete"
	Converges      Check = "converges"
	SameOutcome    Check = "same-outcome"
	Idempotent     Check = "idempotent"
	NoSharing      Check = "no-sharing"
	HonestStatus   Check = "honest-status"
	QuietUpgrade   Check = "quiet-upgrade"
	Invariant      Check = "invariant"
	Expect         Check = "expect"
)

// Checks lists every check, those that name a cause before those that name a symptom.
var Checks = []Check{
	NoPanic, ValidOwners, CacheUntouched, Invariant, Finalizes, NoLeaks,
	NoDuplicates, NoWrongDelete, NoSharing, Converges, SameOutcome, Idempotent, HonestStatus, QuietUpgrade, Expect,
}

// A Violation is one broken check.
type Violation struct {
	Check Check
	// Key is the object at fault. It is zero where there is none.
	Key Key
	// Rule tells it from others of its check, where no field does. It names an invariant, an expectation,
	// the function of a panic, or a rule of derived stories.
	Rule string
	// Message completes the line "check NAME failed: ".
	Message string
	// Diffs are the differences from the expected state.
	Diffs []leaves.Difference
	// Entries is the length of the history when the check broke.
	Entries int
	// Fatal marks a violation that leaves nothing to judge, so that no waiver can accept it.
	Fatal bool
	// Harm says what sort of damage it is, and Recovers that the damage passes by itself.
	Harm     Harm
	Recovers bool
	// Irreversible marks a deletion or an overwrite, which no late retry could take back.
	Irreversible bool
	// Timed marks writes that never stop because a timer asks for them.
	Timed bool
	// Advice marks what is often intended, and so does not fail a test.
	Advice bool
	// Culprit is the controller's action that did the harm. It is nil where the harm is that it did not act.
	Culprit *Entry
}

// A Harm is a sort of damage.
type Harm string

// The harms.
const (
	// Lost is an object or value that was deleted or overwritten, or never made.
	Lost Harm = "lost"
	// Duplicated is more of something than there should be.
	Duplicated Harm = "duplicated"
	// Stuck is a controller that panics, loops or fails for ever, or a deletion that never ends.
	Stuck Harm = "stuck"
	// Leaked is something that stays when it should go.
	Leaked Harm = "leaked"
	// Wrong is a field with the wrong value.
	Wrong Harm = "wrong"
	// Cosmetic is a difference that only a reader sees, such as a message.
	Cosmetic Harm = "cosmetic"
)

// Harms lists every harm, the worst first.
var Harms = []Harm{Lost, Duplicated, Stuck, Leaked, Wrong, Cosmetic}
